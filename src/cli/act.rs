//! What every action does on the command line: show the plan, get consent, report.

use std::io::{self, IsTerminal, Write};

use anyhow::{bail, ensure};

use super::invocation::{print, require_whole};
use crate::model::action::{Action, Outcome, Refusal, TargetResult};
use crate::model::plan::Plan;
use crate::model::prose::Voice;
use crate::model::units;
use crate::session::Session;
use crate::source::gate::Consent;

#[derive(clap::Args)]
#[command(next_help_heading = "Consent")]
pub struct Flags {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead even where that loses work, or takes much of the cluster out of service
    #[arg(long)]
    force: bool,
}

/// The results, all of them good; none for a dry run.
pub async fn run(
    session: &Session,
    action: Action,
    flags: &Flags,
    out: &mut dyn Write,
) -> anyhow::Result<Vec<TargetResult>> {
    let mut plan = match session.gate.propose(&action).await {
        Err(Refusal::ByHand { why, steps }) => {
            steps.iter().try_for_each(|step| writeln!(out, "{step}"))?;
            bail!("{why}");
        }
        result => result?,
    };
    let mut skipped = 0;
    let results = loop {
        skipped += plan.skipped.len();
        // Failing to show the plan must not pass for success, as a closed pipe does elsewhere.
        let shown = print(&[vec![Voice::Heading.says(plan.title(&session.name()))], plan.describe()].concat(), out);
        ensure!(
            shown.and_then(|()| out.flush()).is_ok() || flags.dry_run,
            "cannot show the plan, so it was not carried out"
        );
        if flags.dry_run {
            writeln!(out, "\nThis was a dry run: nothing was changed.")?;
            require_whole(plan.gaps.first().cloned())?;
            return Ok(Vec::new());
        }
        let consent = consent(&plan, flags)?;
        match session.gate.carry_out(plan, consent).await? {
            Outcome::Settled(results) => break results,
            Outcome::AskAgain(next) => plan = *next,
        }
        let _ = writeln!(out);
    };
    let _ = writeln!(out);
    for TargetResult { target, result } in &results {
        let _ = writeln!(
            out,
            "{target}: {}",
            result.as_ref().map_or_else(|why| format!("failed: {why}"), ToString::to_string)
        );
    }
    if let Some((target, why)) = results.iter().find_map(|done| Some((&done.target, done.result.as_ref().err()?))) {
        bail!(
            "{} of {} failed; {target}: {why}",
            results.iter().filter(|done| done.result.is_err()).count(),
            results.len()
        );
    }
    ensure!(skipped == 0, "{} left out; see above", units::counted(skipped, "target"));
    Ok(results)
}

fn consent(plan: &Plan, flags: &Flags) -> anyhow::Result<Consent> {
    let unchanged = plan.done_so_far.as_ref().map_or("nothing was changed".into(), |done| format!("so far: {done}"));
    if let Some(hazard) = plan.hazards.first().filter(|_| !flags.force) {
        bail!("{}; {unchanged}", Refusal::NeedsForce(hazard.clone()));
    }
    if !flags.yes {
        ensure!(
            io::stdin().is_terminal(),
            "there is no terminal to confirm on, so {unchanged}; add --yes, or see --dry-run"
        );
        write!(
            io::stderr(),
            "\n{}. {} ",
            plan.toll(),
            if plan.is_large() { "Type yes to go ahead:" } else { "Go ahead? [y/N]" }
        )?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let answer = answer.trim().to_lowercase();
        ensure!(answer == "yes" || (answer == "y" && !plan.is_large()), "not confirmed; {unchanged}");
    }
    Ok(if flags.force { Consent::Forced } else { Consent::Given })
}
