//! Carries out a disable or a drain.

use std::collections::BTreeSet;
use std::time::Duration;

use super::plan::plan;
use super::resize::{FAR_MS, resizable_now, resize};
use super::roster::Roster;
use super::{Labels, Removal, for_each_node, label, site};
use crate::clock::wall_clock;
use crate::model::action::{Outcome, TargetResult};
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::plan::{Method, Plan, Target};
use crate::model::resources::Resources;
use crate::model::task::{Role, Task};
use crate::model::text::Text;
use crate::source::failure;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::act::Done;
use crate::source::yarn::ledger::{ClusterMark, Entry, Phase};
use crate::source::yarn::wire::nodes::{DISABLED_MB, DRAINING_MB, disabling_label};

/// One disable or drain that has been agreed to.
struct TakeOut<'a> {
    yarn: &'a Yarn,
    agreed: &'a Plan,
    removal: Removal,
    mark: ClusterMark,
}

pub async fn carry_out(yarn: &Yarn, agreed: &Plan, mut removal: Removal) -> Outcome {
    let roster = match Roster::read_unmasked(yarn).await {
        Ok(roster) => roster,
        Err(refusal) => return failure(agreed, &refusal),
    };
    let by = |method: Method| roster.nodes.iter().filter(move |node| agreed.methods.get(&node.id.0) == Some(&method));
    if by(Method::Label).next().is_none() {
        removal.labels = Labels::Refused;
    }
    for label in by(Method::Label).map(|node| disabling_label(&node.partition)).collect::<BTreeSet<_>>() {
        match label::declare(yarn, &label).await {
            Ok(()) => {}
            Err(fault @ (Fault::Unauthenticated { .. } | Fault::Forbidden { .. })) => {
                return without_labels(yarn, agreed, removal, &fault).await;
            }
            Err(fault) => {
                return failure(agreed, &format!("the label {label} cannot be added to the cluster: {fault}"));
            }
        }
    }
    let take_out = TakeOut { yarn, agreed, removal, mark: roster.mark.clone() };
    match take_out.removal.deadline {
        None => Outcome::Settled(take_out.disable_all().await),
        Some(deadline) if by(Method::SiteCommands).next().is_some() => take_out.decommission(deadline).await,
        Some(deadline) => take_out.drain(deadline).await,
    }
}

/// Who is an admin is not always shown. A resize has other costs than a label, so it needs consent of its own.
async fn without_labels(yarn: &Yarn, agreed: &Plan, removal: Removal, fault: &Fault) -> Outcome {
    match plan(yarn, &Removal { labels: Labels::Refused, ..removal }).await {
        Ok(next) if !next.targets.is_empty() => {
            let done = "Nothing was changed: only a YARN admin may set a node label, so this plan resizes instead.";
            Outcome::AskAgain(Box::new(Plan { done_so_far: Some(done.into()), ..next }))
        }
        _ => failure(agreed, &format!("only a YARN admin may set a node label; act as one with --user ({fault})")),
    }
}

impl TakeOut<'_> {
    async fn disable_all(&self) -> Vec<TargetResult> {
        for_each_node(&self.removal.nodes, async |id| match self.agreed.methods.get(&id.0) {
            Some(Method::Label) => self.disable_by_label(&id).await,
            Some(Method::Resize) => self.disable_by_resize(&id).await,
            _ => Err("the plan names no way to disable it".into()),
        })
        .await
    }

    fn entry(&self, node: &Node) -> Entry {
        let mut entry = self.yarn.ledger.open(node, &self.mark, wall_clock());
        entry.reason = self.removal.reason.as_ref().map(|reason| reason.raw().to_owned()).or(entry.reason);
        entry
    }

    /// The label itself says what to restore, so our note is only for the reason and the alerts.
    async fn disable_by_label(&self, id: &NodeId) -> Done {
        let node = self.yarn.api.node(id).await?;
        let mut entry = self.entry(&node);
        let partition = label::relabel(self.yarn, id, &disabling_label(&node.partition)).await?;
        entry.phase = Phase::Disabled;
        let unsaved = self.yarn.ledger.save(&entry).err().map(|error| format!(" ({error})")).unwrap_or_default();
        Ok(format!("disabled, {partition}{unsaved}").into())
    }

    async fn disable_by_resize(&self, id: &NodeId) -> Done {
        let yarn = self.yarn;
        let node = resizable_now(yarn, id).await?;
        let mut entry = self.entry(&node);
        yarn.ledger.save(&entry).map_err(|error| error.to_string())?;
        // Another tool may have drained it to 0, and a request for the current size would leave that deadline.
        if node.size.is_some_and(|size| size.memory_mb == DISABLED_MB) {
            resize(yarn, id, &Resources::new(DRAINING_MB, 0), FAR_MS).await?;
        }
        resize(yarn, id, &Resources::new(DISABLED_MB, 0), FAR_MS).await?;
        entry.phase = Phase::Disabled;
        yarn.ledger.save(&entry).map_err(|error| format!("disabled, but {error}"))?;
        Ok("disabled".into())
    }

    /// Tasks can start while the dialog is open. So the nodes are disabled first, and no deadline is
    /// set until every task that is then on them has been agreed to.
    async fn drain(&self, deadline: Duration) -> Outcome {
        let (disabled, mut results): (Vec<_>, Vec<_>) =
            self.disable_all().await.into_iter().partition(|done| done.result.is_ok());
        let ids: Vec<_> = disabled.into_iter().map(|done| NodeId(done.target)).collect();
        let afresh = plan(self.yarn, &Removal { nodes: ids.clone(), ..self.removal.clone() }).await;
        if let Ok(afresh) = &afresh
            && has_grown(self.agreed, afresh)
        {
            let failures =
                results.iter().filter_map(|done| Some(Target::new(&done.target, done.result.clone().err()?)));
            return Outcome::AskAgain(Box::new(Plan {
                done_so_far: Some(
                    "Disabled, with no deadline yet: the list of tasks has changed since you agreed.".into(),
                ),
                skipped: afresh.skipped.iter().cloned().chain(failures).collect(),
                ..afresh.clone()
            }));
        }
        let arm = async |id: NodeId| {
            let result = match &afresh {
                Ok(_) => self.set_deadline(&id, deadline).await,
                Err(refusal) => Err(format!("its tasks cannot be listed afresh ({refusal})").into()),
            };
            result.map_err(|why| Text::from(format!("disabled, but {why}")))
        };
        results.extend(for_each_node(&ids, arm).await);
        Outcome::Settled(results)
    }

    async fn set_deadline(&self, id: &NodeId, deadline: Duration) -> Done {
        let node = self.yarn.api.node(id).await?;
        let is_labelled = self.agreed.methods.get(&id.0) == Some(&Method::Label);
        if is_labelled && node.tasks == Some(0) {
            return Ok("disabled, and empty already".into());
        }
        if node.state != NodeState::Disabled && node.size.as_ref().is_none_or(|size| size.memory_mb != DISABLED_MB) {
            return Err(format!("it is {} now", node.state.word()).into());
        }
        let mut entry = self.entry(&node);
        entry.phase = Phase::Draining { deadline: (wall_clock() + deadline).0 };
        self.yarn.ledger.save(&entry).map_err(|error| error.to_string())?;
        resize(self.yarn, id, &Resources::new(DRAINING_MB, 0), deadline.as_millis().try_into().unwrap_or(FAR_MS))
            .await?;
        Ok(format!("draining, with the deadline in {}", humantime::format_duration(deadline)).into())
    }

    /// A decommission stops new tasks and sets its deadline in one step, so the list is checked just before.
    async fn decommission(&self, deadline: Duration) -> Outcome {
        match plan(self.yarn, &self.removal).await {
            Err(refusal) => return failure(self.agreed, &refusal),
            Ok(afresh) if has_grown(self.agreed, &afresh) => {
                let done = "Nothing was changed: the list of tasks has changed since you agreed.";
                return Outcome::AskAgain(Box::new(Plan { done_so_far: Some(done.into()), ..afresh }));
            }
            Ok(_) => {}
        }
        let mut results = Vec::new();
        // One at a time, since such commands usually edit one shared file.
        for id in &self.removal.nodes {
            let result = match self.yarn.api.node(id).await {
                Ok(node) => site::decommission(self.yarn, &node, deadline).await,
                Err(fault) => Err(fault.into()),
            };
            results.push(TargetResult { target: id.0.clone(), result });
        }
        Outcome::Settled(results)
    }
}

/// Agreeing to a master's end covers whatever its app has started since. It does not cover a loss that needs force.
fn has_grown(agreed: &Plan, afresh: &Plan) -> bool {
    let is_covered = |task: &Task| {
        agreed.victims.iter().any(|known| known.id == task.id || (known.role == Role::Master && known.app == task.app))
    };
    !afresh.victims.iter().all(is_covered)
        || (agreed.gaps.is_empty() && !afresh.gaps.is_empty())
        || (agreed.hazards.is_empty() && !afresh.hazards.is_empty())
}
