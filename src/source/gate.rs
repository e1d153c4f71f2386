//! The one place where read-only, consent and force are enforced.

use std::sync::Arc;

use super::Source;
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::plan::Plan;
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
pub enum Access {
    ReadWrite,
    ReadOnly,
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
}

impl Gate {
    pub fn new(source: Arc<dyn Source>, access: Access) -> Self {
        Self { source, access }
    }

    fn allow(&self) -> Result<(), Refusal> {
        match self.access {
            Access::ReadWrite => Ok(()),
            Access::ReadOnly => Err(Refusal::ReadOnly),
        }
    }

    /// What `action` would do. Stopping here is a dry run.
    pub async fn propose(&self, action: &Action) -> Result<Plan, Refusal> {
        self.allow()?;
        let plan = self.source.plan(action).await?;
        if plan.targets.is_empty() {
            let reasons: Vec<_> =
                plan.skipped.iter().map(|skip| format!("{}: {}", skip.id, skip.note)).collect();
            return Err(Refusal::impossible(reasons.join("; ")));
        }
        Ok(plan)
    }

    pub async fn carry_out(&self, plan: Plan, consent: Consent) -> Result<Outcome, Refusal> {
        self.allow()?;
        if let (Consent::Given, Some(hazard)) = (consent, plan.hazards.first()) {
            return Err(Refusal::NeedsForce(hazard.clone()));
        }
        // A dialog can stay open for long, and meanwhile a colleague may take other nodes out.
        if consent == Consent::Given && !plan.losses.is_empty() {
            let afresh = self.propose(&plan.action).await?;
            if !afresh.hazards.is_empty() {
                return Ok(Outcome::AskAgain(Box::new(afresh)));
            }
        }
        Ok(self.source.carry_out(Approved(plan)).await)
    }

    pub async fn steer(&self, control: Control) -> Result<Text, Refusal> {
        if control.alters_the_cluster() {
            self.allow()?;
        }
        self.source.steer(control).await
    }
}
