//! Runs an action from the command line: shows the plan, asks for confirmation, and prints the results.

use std::io::{self, IsTerminal, Write};

use anyhow::{bail, ensure};

use super::invocation::{print_paragraphs, require_complete};
use crate::model::action::{Action, Outcome, Refusal, TargetResult};
use crate::model::paragraph::TextStyle;
use crate::model::plan::Plan;
use crate::model::units;
use crate::session::Session;
use crate::source::gate::Consent;

/// The flags that every command that changes the cluster takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Confirmation")]
pub struct ConfirmationArgs {
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead even if the action loses work, or takes much of the cluster out of service
    #[arg(long)]
    force: bool,
}

/// Plans, confirms and carries out `action`. Returns the result for each target, or no results for a dry run. Fails if
/// any target failed or was skipped.
pub async fn run(
    session: &Session,
    action: Action,
    confirmation: &ConfirmationArgs,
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
        // Elsewhere a closed pipe counts as success. Here it must not, because the action has not been carried out.
        let heading = TextStyle::Heading.paragraph(plan.title(&session.name()));
        let shown = print_paragraphs(&[vec![heading], plan.describe()].concat(), out);
        ensure!(
            shown.and_then(|()| out.flush()).is_ok() || confirmation.dry_run,
            "cannot show the plan, so it was not carried out"
        );
        if confirmation.dry_run {
            writeln!(out, "\nThis was a dry run: nothing was changed.")?;
            require_complete(plan.gaps.first().cloned())?;
            return Ok(Vec::new());
        }
        let consent = ask_for_consent(&plan, confirmation)?;
        match session.gate.carry_out(plan, consent).await? {
            Outcome::Settled(results) => break results,
            Outcome::AskAgain(next) => plan = *next,
        }
        let _ = writeln!(out);
    };
    let _ = writeln!(out);
    for TargetResult { target, result } in &results {
        let message = result.as_ref().map_or_else(|why| format!("failed: {why}"), ToString::to_string);
        let _ = writeln!(out, "{target}: {message}");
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

/// Gets consent to `plan` from the flags or, without `--yes`, from the terminal.
fn ask_for_consent(plan: &Plan, confirmation: &ConfirmationArgs) -> anyhow::Result<Consent> {
    let unchanged = plan.done_so_far.as_ref().map_or("nothing was changed".into(), |done| format!("so far: {done}"));
    if let Some(hazard) = plan.hazards.first().filter(|_| !confirmation.force) {
        bail!("{}; {unchanged}", Refusal::NeedsForce(hazard.clone()));
    }
    if !confirmation.yes {
        ensure!(
            io::stdin().is_terminal(),
            "there is no terminal to confirm on, so {unchanged}; add --yes, or see --dry-run"
        );
        write!(
            io::stderr(),
            "\n{}. {} ",
            plan.loss_summary(),
            if plan.is_large() { "Type yes to go ahead:" } else { "Go ahead? [y/N]" }
        )?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let answer = answer.trim().to_lowercase();
        ensure!(answer == "yes" || (answer == "y" && !plan.is_large()), "not confirmed; {unchanged}");
    }
    Ok(if confirmation.force { Consent::Forced } else { Consent::Given })
}
