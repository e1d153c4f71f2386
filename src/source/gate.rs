//! The one place where read-only, consent and force are enforced.

use std::sync::Arc;

use tracing::{info, warn};

use super::Source;
use super::action_log::Journal;
use crate::clock::wall_clock;
use crate::debug_log::printable;
use crate::model::action::{Access, Action, Outcome, Refusal, TargetResult};
use crate::model::action_record::{Deed, DeedOutcome};
use crate::model::plan::{Plan, Target};
use crate::model::simulation::Control;
use crate::model::text::Text;

/// A plan that someone agreed to. Only the gate can make one, and a source acts on nothing else.
pub struct Approved(Plan);

impl Approved {
    pub fn into_plan(self) -> Plan {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Given,
    /// Given in spite of the plan's hazards.
    Forced,
}

#[derive(Clone)]
pub struct Gate {
    source: Arc<dyn Source>,
    access: Access,
    journal: Option<Journal>,
}

impl Gate {
    pub fn new(source: Arc<dyn Source>, access: Access, journal: Option<Journal>) -> Self {
        Self { source, access, journal }
    }

    pub fn access(&self) -> Access {
        self.access
    }

    /// What `action` would do. Stopping here is a dry run.
    pub async fn propose(&self, action: &Action) -> Result<Plan, Refusal> {
        let verb = action.verb();
        let result = self.plan(action).await;
        match &result {
            Ok(plan) => info!(
                ?verb,
                targets = plan.targets.len(),
                skipped = plan.skipped.len(),
                victims = plan.victims.len(),
                hazards = plan.hazards.len(),
                "planned an action"
            ),
            Err(refusal) => info!(?verb, why = %printable(refusal), "refused to plan an action"),
        }
        result
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        self.access.allow()?;
        let plan = self.source.plan(action).await?;
        if plan.targets.is_empty() {
            let reasons: Vec<_> = plan.skipped.iter().map(|skip| format!("{}: {}", skip.id, skip.note)).collect();
            return Err(Refusal::impossible(reasons.join("; ")));
        }
        Ok(plan)
    }

    /// Carries out a plan that someone agreed to, unless it needs more consent than they gave.
    pub async fn carry_out(&self, plan: Plan, consent: Consent) -> Result<Outcome, Refusal> {
        let verb = plan.action.verb();
        info!(?verb, ?consent, targets = plan.targets.len(), "got consent to an action");
        let result = self.check_and_carry_out(plan, consent).await;
        match &result {
            Ok(Outcome::Settled(results)) => {
                for TargetResult { target: id, result } in results {
                    match result {
                        Ok(effect) => info!(?verb, %id, %effect, "an action had its effect"),
                        Err(why) => warn!(?verb, %id, %why, "an action failed"),
                    }
                }
            }
            Ok(Outcome::AskAgain(_)) => info!(?verb, "the plan has changed, and needs consent again"),
            Err(refusal) => info!(?verb, why = %printable(refusal), "refused to carry out an action"),
        }
        result
    }

    async fn check_and_carry_out(&self, plan: Plan, consent: Consent) -> Result<Outcome, Refusal> {
        self.access.allow()?;
        if let (Consent::Given, Some(hazard)) = (consent, plan.hazards.first()) {
            return Err(Refusal::NeedsForce(hazard.clone()));
        }
        // A dialog can stay open for long, and meanwhile work may arrive or a colleague may take other nodes out.
        if consent == Consent::Given && plan.action.verb().may_need_force() {
            let afresh = self.propose(&plan.action).await?;
            if !afresh.hazards.is_empty() {
                return Ok(Outcome::AskAgain(Box::new(Plan { done_so_far: plan.done_so_far, ..afresh })));
            }
        }
        let Some(journal) = &self.journal else { return Ok(self.source.carry_out(Approved(plan)).await) };
        let mut deeds = self.deeds(&plan).await;
        // A full disk must not keep someone on call from acting, so they are only told.
        let begun = journal.append(&deeds);
        let mut outcome = self.source.carry_out(Approved(plan)).await;
        deeds.iter_mut().for_each(|deed| conclude(deed, &outcome));
        if let (Err(error), Outcome::Settled(results)) = (journal.append(&deeds).and(begun), &mut outcome) {
            let note = |words: &Text| Text::from(format!("{words} (not logged in {}: {error})", journal.0.display()));
            results.iter_mut().for_each(|done| done.result = done.result.as_ref().map(note).map_err(note));
        }
        Ok(outcome)
    }

    async fn deeds(&self, plan: &Plan) -> Vec<Deed> {
        let (verb, noun) = plan.action.verb().words();
        let time = wall_clock();
        let identity = self.source.identity().await;
        let reason = if let Action::Node { reason, .. } = &plan.action { reason.clone() } else { None };
        let deed = |target: &Target| Deed {
            serial: 0,
            time,
            cluster: self.source.name(),
            identity: identity.clone(),
            action: format!("{} {noun}", verb.to_lowercase()).into(),
            target: target.id.clone(),
            outcome: DeedOutcome::Pending,
            detail: reason.clone().unwrap_or_default(),
        };
        plan.targets.iter().map(deed).collect()
    }

    pub async fn steer(&self, control: Control) -> Result<Text, Refusal> {
        if control.alters_the_cluster() {
            self.access.allow()?;
        }
        self.source.steer(control).await
    }
}

fn conclude(deed: &mut Deed, outcome: &Outcome) {
    let (outcome, words) = match outcome {
        Outcome::AskAgain(plan) => (DeedOutcome::Paused, plan.done_so_far.clone().unwrap_or_default()),
        Outcome::Settled(results) => {
            match results.iter().find(|done| done.target == deed.target).map(|done| &done.result) {
                Some(Ok(words)) => (DeedOutcome::Done, words.clone()),
                Some(Err(words)) => (DeedOutcome::Failed, words.clone()),
                None => return,
            }
        }
    };
    deed.outcome = outcome;
    deed.detail = if deed.detail.is_empty() { words } else { format!("{words} ({})", deed.detail).into() };
}
