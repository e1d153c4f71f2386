//! How a disable or a drain is brought about, and the side effects of that which apply on this cluster.

use super::plan::Outage;
use crate::model::plan::{Method, Plan};
use crate::model::text::Text;
use crate::source::planning::capacity_loss::lost_largest;
use crate::source::yarn::act::surroundings::{LAZY, Surroundings};

/// Apps that get a notice are named up to this many.
const APPS_NAMED: usize = 10;

/// `resizes` says whether any node's size is changed, and `is_occupied` whether any may have tasks.
pub fn add(plan: &mut Plan, outage: &Outage, resizes: bool, is_occupied: bool) {
    let mut effects = vec![outcome(outage, is_occupied)];
    let mut risks = Vec::new();
    if plan.methods.values().any(|method| *method == Method::Label) {
        effects.push(
            "It is moved to an exclusive node label that no queue may use. Enabling gives it its own label back."
                .into(),
        );
        risks.extend(local_label_store(outage.surroundings));
        risks.extend(is_occupied.then(|| {
            "YARN's own allocatedMB and totalMB in /metrics go on counting the tasks that end there, until it restarts.".into()
        }));
    }
    if resizes {
        effects.push(resizing(outage).into());
        risks.extend(failover(outage.surroundings, is_occupied));
        for node in &outage.nodes {
            let named = node.size.iter().flat_map(|size| size.extras.keys());
            plan.hazards.extend(
                named.map(|name| format!("{} would lose its {name} until its NodeManager restarts", node.id).into()),
            );
        }
    }
    if outage.method == Method::SiteCommands {
        effects.push(
            "It is decommissioned, and its NodeManager stops at the end. For each host, the context's commands are run:".into(),
        );
    }
    if resizes || outage.method == Method::SiteCommands {
        risks.extend(smaller_largest_task(outage));
    }
    if outage.deadline.is_some() && resizes && is_occupied {
        risks.extend(outage.surroundings.may_be_lazy().then(|| {
            format!("Nothing ends if capacity-scheduler.xml sets {LAZY}, which this cluster does not show. Check that the node is empty before you stop it, as --wait does.")
        }));
    }
    if outage.deadline.is_some() && outage.method != Method::SiteCommands && has_shuffle_service(outage.surroundings) {
        risks.push("Running apps may still need shuffle data from there, even once it is empty. If you then stop the NodeManager, they must redo that work.".into());
    }
    plan.effects.extend(effects.into_iter().map(Text::from));
    plan.risks.extend(risks.into_iter().map(Text::from));
}

fn outcome(outage: &Outage, is_occupied: bool) -> String {
    match outage.deadline.filter(|_| is_occupied) {
        Some(deadline) => format!(
            "No new task starts there, and YARN ends what is left after {}.",
            humantime::format_duration(deadline)
        ),
        None => "No new task starts there.".into(),
    }
}

fn resizing(outage: &Outage) -> &'static str {
    match outage.deadline {
        Some(_) => {
            "Its size is saved, and set to almost 0 with that deadline. Enabling restores it, as does a restart of the NodeManager."
        }
        None => {
            "Its size is saved and set to 0, which also calls off any drain. Enabling restores it, as does a restart of the NodeManager."
        }
    }
}

/// For the apps whose kind of master we do not know, and for the `gaps` in the list of tasks.
pub fn notice(apps: &[String], gaps: &[Text]) -> Option<Text> {
    let more = (apps.len() > APPS_NAMED).then(|| format!("{} more", apps.len() - APPS_NAMED));
    let unlisted = gaps.first().map(|gap| format!("apps that are not known, as {gap}"));
    let named: Vec<_> = apps.iter().take(APPS_NAMED).cloned().chain(more).chain(unlisted).collect();
    let words =
        "A master that is written to obey YARN's preemption notice gives its tasks there back. Few are. It goes to";
    (!named.is_empty()).then(|| format!("{words} {}.", named.join(", ")).into())
}

/// A node that registers with less than the smallest task is refused.
fn failover(surroundings: &Surroundings, is_occupied: bool) -> Option<String> {
    let least = |what: &str| surroundings.site.number(&format!("yarn.scheduler.minimum-allocation-{what}"));
    if least("mb") == Some(0) && least("vcores") == Some(0) {
        return None;
    }
    let event = match surroundings.site.switch("yarn.resourcemanager.ha.enabled") {
        Some(false) => "A restart",
        _ => "A failover or a restart",
    };
    let loss = if is_occupied { "its tasks are lost, and someone" } else { "someone" };
    Some(format!("{event} of the ResourceManager shuts a zero-size node down: {loss} must start it again on the host."))
}

fn local_label_store(surroundings: &Surroundings) -> Option<String> {
    const STORE: &str = "yarn.node-labels.fs-store.root-dir";
    let is_local = surroundings.site.text(STORE).is_none_or(|folder| folder.starts_with("file:"));
    (is_local && surroundings.is_on("yarn.resourcemanager.ha.enabled")).then(|| {
        format!("Labels are kept in a local folder ({STORE}). Unless both ResourceManagers share it, a failover enables the node again.")
    })
}

/// The largest task that YARN accepts follows its largest node, at once.
fn smaller_largest_task(outage: &Outage) -> Option<String> {
    let in_service = outage.all_nodes.iter().filter(|node| node.state.is_in_service());
    let (leaving, staying): (Vec<_>, Vec<_>) =
        in_service.partition(|node| outage.nodes.iter().any(|other| other.id == node.id));
    let lost = lost_largest(&leaving, &staying, outage.surroundings.largest_task().as_ref())?;
    Some(format!("YARN stops accepting tasks as large as {lost}, and a running app that asks for one can fail."))
}

/// Only an auxiliary service keeps an app's data on a node where it has no task. What is not known counts as one.
fn has_shuffle_service(surroundings: &Surroundings) -> bool {
    const SERVICES: &str = "yarn.nodemanager.aux-services";
    let site = &surroundings.site;
    site.switch(&format!("{SERVICES}.manifest.enabled")) != Some(false)
        || site.text(SERVICES).is_some_and(|names| !names.is_empty())
}
