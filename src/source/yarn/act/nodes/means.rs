//! The safest way that a cluster offers to disable or drain a node, and why the better ones do not apply.

use std::time::Duration;

use super::super::surroundings::{LAZY, MONITOR, Surroundings, release};
use super::super::{by_hand, shell_word};
use super::resize::{FAR_MS, shell_step};
use super::roster::Roster;
use super::{Labels, Removal};
use crate::model::action::Refusal;
use crate::model::node::Node;
use crate::model::plan::Method;
use crate::source::doctor::{Finding, Verdict};
use crate::source::yarn::Yarn;
use crate::source::yarn::wire::scheduler::Policy;

/// After any resize, and so after a graceful decommission too, FIFO casts its queue to Capacity's class.
pub const FIFO_BREAKS: &str = "under the FIFO scheduler a change to a node's size, which a graceful decommission also makes, \
                               breaks the ResourceManager's list of apps for everyone until it restarts";
const NAME_COMMANDS: &str = "name the site's own commands as `decommission` and `recommission` in the context";

/// What one cluster offers to one caller.
pub struct Means<'a> {
    pub surroundings: &'a Surroundings,
    has_resize: bool,
    has_site_commands: bool,
    caller: Option<String>,
}

impl<'a> Means<'a> {
    pub async fn find(yarn: &Yarn, surroundings: &'a Surroundings, roster: &Roster) -> Self {
        let caller = yarn.api.caller().await.ok();
        Self {
            surroundings,
            has_resize: roster.has_resize,
            has_site_commands: !yarn.site.decommission.is_empty(),
            caller,
        }
    }

    /// Why a label cannot disable a node here, with what would change that.
    pub fn against_label(&self) -> Option<String> {
        let Surroundings { info, site, .. } = self.surroundings;
        Some(match (self.surroundings.policy(), site.switch("yarn.node-labels.enabled")) {
            (Some(Policy::Fair | Policy::Fifo), _) => "only the Capacity Scheduler has node labels".into(),
            (None, _) => "the queues cannot be read".into(),
            _ if info.is_before(2, 8) => "before Hadoop 2.8 a change of label kills the node's containers".into(),
            (_, None) => {
                "/conf is closed to us, so we cannot tell if node labels are on; an admin's name may open it".into()
            }
            (_, Some(false)) => "node labels are off; set yarn.node-labels.enabled".into(),
            _ if site.text("yarn.node-labels.configuration-type").is_some_and(|kind| kind != "centralized") => {
                "labels are not set on the ResourceManager; yarn.node-labels.configuration-type is not centralized"
                    .into()
            }
            _ if self.surroundings.preemptor().is_some() => {
                format!("preemption is on ({MONITOR}), and would end every task on a relabelled node")
            }
            _ if self.is_no_admin() => "only a YARN admin may change a label; act as one with --user".into(),
            _ => return None,
        })
    }

    /// Whether `yarn.admin.acl` certainly leaves the caller out. Who is in a group is not shown.
    fn is_no_admin(&self) -> bool {
        let Some((caller, acl)) = self.caller.as_deref().zip(self.surroundings.site.text("yarn.admin.acl")) else {
            return false;
        };
        !acl.contains([' ', '*']) && !acl.split(',').any(|user| user == caller)
    }

    /// Why no node may be resized here.
    pub fn against_resize(&self) -> Option<String> {
        match &self.surroundings.scheduler {
            Ok(scheduler) if scheduler.policy == Policy::Fifo => Some(FIFO_BREAKS.into()),
            _ if !self.has_resize => {
                Some(format!("{} cannot resize a node over REST, which came in 3.3", release(&self.surroundings.info)))
            }
            Err(fault) => Some(format!("the kind of scheduler cannot be read ({fault}), and a resize harms some")),
            Ok(_) => None,
        }
    }

    /// Why a resize would end no task at its deadline.
    pub fn against_deadline(&self) -> Option<String> {
        let lazy = || format!("with lazy preemption ({LAZY}) YARN only marks the tasks at a deadline, and ends none");
        self.against_resize().or_else(|| self.surroundings.is_lazy().then(lazy))
    }

    fn against_decommission(&self) -> Option<String> {
        match self.surroundings.policy() {
            Some(Policy::Fifo) => Some(FIFO_BREAKS.into()),
            _ if self.surroundings.info.is_before(2, 8) => {
                Some(format!("{} cannot decommission gracefully, which came in 2.8", release(&self.surroundings.info)))
            }
            _ => None,
        }
    }

    /// A drain by label is resized too, for its deadline. The error says why there is no way.
    pub fn choose(&self, removal: &Removal) -> Result<Method, String> {
        let can_label = removal.labels == Labels::Untried && self.against_label().is_none();
        let obstacle = match removal.deadline {
            None if can_label => None,
            None => self.against_resize(),
            Some(_) if self.against_decommission().is_some() => self.against_decommission(),
            Some(_) if self.has_site_commands => return Ok(Method::SiteCommands),
            Some(_) => self.against_deadline(),
        };
        obstacle.map_or(Ok(if can_label { Method::Label } else { Method::Resize }), Err)
    }

    /// What to do instead, for want of a way. `warnings` are what the steps would cost.
    pub fn refuse(&self, removal: &Removal, why: &str, nodes: &[&Node], warnings: Vec<String>) -> Refusal {
        if self.surroundings.scheduler.is_err() && self.has_resize {
            return Refusal::impossible(format!("{why}; try again"));
        }
        let or_disable =
            if self.against_label().is_none() { ". `node disable` works here, and ends no task" } else { "" };
        let comments = warnings.into_iter().map(|warning| format!("# {warning}"));
        match removal.deadline {
            _ if self.against_decommission().is_some() => by_hand(
                format!("{why}, so nothing was changed; once the node is empty, an admin can remove it"),
                ["# this ends at once whatever still runs there, so wait until `schedtop get nodes` shows no task"
                    .into()]
                .into_iter()
                .chain(exclusion_steps(nodes, None)),
            ),
            Some(deadline) => by_hand(
                format!(
                    "{why}, so nothing was changed; an admin can decommission the node, or you can {NAME_COMMANDS}{or_disable}"
                ),
                comments.chain(exclusion_steps(nodes, Some(deadline))),
            ),
            None => {
                let note =
                    |node: &Node| format!("# note the size of {} first: {}", node.id, super::plan::describe(node));
                by_hand(
                    format!("{why}, so nothing was changed; an admin can do it in a shell"),
                    comments.chain(nodes.iter().flat_map(|node| [note(node), shell_step(node, "0", "0")])),
                )
            }
        }
    }
}

fn exclusion_steps(nodes: &[&Node], deadline: Option<Duration>) -> Vec<String> {
    let first =
        "# on every ResourceManager; EXCLUDE_FILE is named by yarn.resourcemanager.nodes.exclude-path".to_owned();
    let hosts = nodes.iter().map(|node| format!("echo {} >> \"$EXCLUDE_FILE\"", shell_word(&node.host)));
    let graceful = deadline.map(|deadline| format!(" -g {} -server", seconds(deadline))).unwrap_or_default();
    [first].into_iter().chain(hosts).chain([format!("yarn rmadmin -refreshNodes{graceful}")]).collect()
}

/// Rounded up, so that no task ends before the deadline that was agreed to.
pub fn seconds(deadline: Duration) -> u128 {
    deadline.as_millis().min(FAR_MS as u128).div_ceil(1000)
}

/// How nodes are disabled and drained on this cluster, and how to get a better way.
pub async fn describe_means(yarn: &Yarn) -> Result<[Finding; 2], Refusal> {
    let roster = Roster::read_unmasked(yarn).await?;
    let surroundings = Surroundings::read(yarn).await?;
    let means = Means::find(yarn, &surroundings, &roster).await;
    let choose =
        |deadline| means.choose(&Removal { nodes: Vec::new(), deadline, reason: None, labels: Labels::Untried });
    let finding = |step, verdict, words: String| Finding { step, verdict, words: words.into() };
    let no_label = means.against_label().unwrap_or_default();
    let disable = match choose(None) {
        Ok(Method::Label) => {
            finding("disable", Verdict::Good, "by an exclusive node label, which ends no task and keeps GPUs".into())
        }
        Ok(_) => finding(
            "disable",
            Verdict::Limited,
            format!(
                "by resizing to 0, which can cost tasks and does not outlast a failover. A node label is safer, but {no_label}"
            ),
        ),
        Err(why) if means.against_decommission().is_some() => {
            finding("disable", Verdict::Limited, format!("refused: {why}"))
        }
        Err(why) => finding(
            "disable",
            Verdict::Limited,
            format!("shell steps are printed: {why}. A node label would do, but {no_label}"),
        ),
    };
    let drain = match choose(Some(Duration::ZERO)) {
        Ok(Method::SiteCommands) => {
            finding("drain", Verdict::Good, "by the site's own commands for graceful decommission".into())
        }
        Ok(_) => finding(
            "drain",
            Verdict::Limited,
            format!(
                "by resizing with a deadline. A graceful decommission also waits for shuffle data; to have it, {NAME_COMMANDS}"
            ),
        ),
        Err(why) if means.against_decommission().is_some() => {
            finding("drain", Verdict::Limited, format!("refused: {why}"))
        }
        Err(why) => finding(
            "drain",
            Verdict::Limited,
            format!("shell steps are printed: {why}. To have them run, {NAME_COMMANDS}"),
        ),
    };
    Ok([disable, drain])
}
