//! One action on a settled cluster, and what the ResourceManager shows before and after it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use regex::Regex;

use crate::support::binary::pick;
use crate::support::lab::Lab;
use crate::support::{eventually, until_equal};

/// Longer than a preemption takes from its warning to its kill, and than Fair's timeouts.
const QUIET_FOR: Duration = Duration::from_secs(7);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Disable,
    Drain,
    /// A drain by the site's own commands.
    Decommission,
    Preempt,
}

/// Each live container, with its app and its node.
type Containers = BTreeMap<String, (String, String)>;

pub struct Trial {
    verb: Verb,
    target: String,
    plan: String,
    was_forced: bool,
    before: Containers,
    lost: Containers,
    failed: Vec<String>,
}

/// Waits until the app runs, or has been judged unable to start.
pub fn await_start(lab: &Lab, app: &str) {
    let is_held = || lab.app(app, "runningContainers") == 0 && lab.app(app, "elapsedTime").as_i64() > Some(6_000);
    until_equal(|| lab.app(app, "state") == "RUNNING" || is_held(), &true);
}

fn containers(lab: &Lab) -> Containers {
    let apps = pick(&lab.get("apps?states=ACCEPTED,RUNNING", "/apps/app"), "id");
    let of_app = |app: String| {
        let rows = lab.containers(&app, "containerId assignedNodeId").into_iter();
        rows.map(move |row| {
            row.split_once(' ').map(|(id, node)| (id.to_owned(), (app.clone(), node.to_owned()))).unwrap()
        })
    };
    apps.into_iter().flat_map(of_app).collect()
}

/// The containers, once none has come or gone for a while and no master is still starting.
fn settled(lab: &Lab) -> Containers {
    let mut last = containers(lab);
    let mut since = Instant::now();
    eventually(|| {
        let now = containers(lab);
        let starting = pick(&lab.get("apps?states=ACCEPTED", "/apps/app"), "runningContainers").contains(&"1".into());
        if now != last || starting {
            last = now;
            since = Instant::now();
        }
        if since.elapsed() >= QUIET_FOR { Ok(last.clone()) } else { Err("containers still come and go".into()) }
    })
}

impl Trial {
    /// Uses force only where the plan asks for it. `choose` picks a number below its bound.
    pub fn run(lab: &Lab, verb: Verb, mut choose: impl FnMut(usize) -> usize) -> Self {
        let before = settled(lab);
        let nodes = lab.node_ids();
        let node = &nodes[choose(nodes.len())];
        let ids: Vec<_> = before.keys().collect();
        // Half of the time, the task that a real preemption can be aimed at.
        let newest = before.iter().filter(|(_, (_, place))| place == node).map(|(id, _)| id).next_back();
        let task = newest.filter(|_| choose(2) == 0).unwrap_or_else(|| ids[choose(ids.len())]);
        let (line, target) = match verb {
            Verb::Disable => (format!("node disable {node}"), node),
            Verb::Drain | Verb::Decommission => {
                (format!("node drain {node} --deadline {} --wait", ["1s", "6s"][choose(2)]), node)
            }
            Verb::Preempt => (format!("task preempt {task}"), task),
        };
        let operator = if verb == Verb::Decommission { lab.operator_with_site_commands() } else { lab.operator() };
        let first = operator.run(&format!("{line} --yes"));
        let was_forced = first.err.contains("needs --force");
        assert!(was_forced || first.code == 0, "{line}\n{}{}", first.out, first.err);
        let plan = if was_forced { operator.ok(&format!("{line} --yes --force")) } else { first.out };

        let after = settled(lab);
        let lost: Containers = before
            .iter()
            .filter(|(id, _)| !after.contains_key(*id))
            .map(|(id, rest)| (id.clone(), rest.clone()))
            .collect();
        let apps: BTreeSet<_> = lost.values().map(|(app, _)| app.clone()).collect();
        let failed = apps.into_iter().filter(|app| lab.app(app, "finalStatus") == "FAILED").collect();
        lab.clear();
        if verb != Verb::Preempt {
            operator.ok(&format!("node enable {node} --yes"));
        }
        until_equal(|| operator.rows("get nodes --filter state=up", "memory_mb"), &["6144"; 3]);
        Self { verb, target: target.clone(), plan, was_forced, before, lost, failed }
    }

    /// The tasks that ended although the action was not aimed at them.
    fn bystanders(&self) -> Vec<&String> {
        let is_aimed_at = |id: &String, node: &String| match self.verb {
            Verb::Disable => false,
            Verb::Drain | Verb::Decommission => *node == self.target,
            Verb::Preempt => *id == self.target || self.plan.contains(id),
        };
        self.lost.iter().filter(|(id, (_, node))| !is_aimed_at(id, node)).map(|(id, _)| id).collect()
    }

    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let named = |app: &str, harm: &str| {
            self.plan.lines().any(|line| line.starts_with('!') && line.contains(&format!("{harm} ({app}):")))
        };
        for app in self.lost.values().map(|(app, _)| app).collect::<BTreeSet<_>>() {
            faults.extend((!named(app, "")).then(|| format!("{app} lost tasks, and was not named")));
        }
        for app in &self.failed {
            faults.extend(
                (!named(app, "fails") && !named(app, "may fail")).then(|| format!("{app} failed, and was not said to")),
            );
        }
        for id in Regex::new(r"container_\w+").unwrap().find_iter(&self.plan).map(|found| found.as_str()) {
            faults.extend(
                (self.before.contains_key(id) && !self.lost.contains_key(id))
                    .then(|| format!("{id} was said to end, and runs")),
            );
        }
        if !self.was_forced && !(self.bystanders().is_empty() && self.failed.is_empty()) {
            faults.push(format!("without force, {:?} ended and {:?} failed", self.bystanders(), self.failed));
        }
        if self.plan.contains("YARN will preempt") && self.bystanders().is_empty() {
            faults.push("force was needed for a preemption that never came".into());
        }
        faults
    }

    pub fn summary(&self) -> String {
        let force = if self.was_forced { "forced" } else { "no force" };
        let aimed = if self.plan.contains("YARN preempts it") { ", a real preemption" } else { "" };
        format!(
            "{:?}, {force}{aimed}: {} of {} tasks ended, {} beyond its aim",
            self.verb,
            self.lost.len(),
            self.before.len(),
            self.bystanders().len()
        )
    }

    pub fn details(&self) -> String {
        format!(
            "{}\nbefore: {:#?}\nlost: {:?}",
            self.plan,
            Vec::from_iter(self.before.iter().map(|(id, (_, node))| format!("{id} {node}"))),
            self.lost.keys()
        )
    }
}
