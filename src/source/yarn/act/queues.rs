//! Stop, start and resize queues, where the cluster's store allows it.

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::side_effects::Surroundings;
use super::{Done, Seen, read_back};
use crate::model::action::{Action, QueueChange, Refusal};
use crate::model::plan::{Plan, Target};
use crate::model::queue::{Limit, Queue, QueuePath, QueueState};
use crate::model::text::Text;
use crate::model::units;
use crate::source::lookup::find_queue;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::{Fault, Request};
use crate::source::yarn::wire::capacity::PREFIX;
use crate::source::yarn::wire::cluster::{Settings, SettingsReply};
use crate::source::yarn::wire::scheduler::Policy;

/// One setting of one queue.
struct Edit<'a> {
    queue: &'a QueuePath,
    key: &'static str,
    value: Text,
}

fn edits<'a>(queue: &'a QueuePath, change: &'a QueueChange) -> Vec<Edit<'a>> {
    let edit = |queue, key, value: &Text| Edit { queue, key, value: value.clone() };
    match change {
        QueueChange::Stop => vec![edit(queue, "state", &"STOPPED".into())],
        QueueChange::Start => vec![edit(queue, "state", &"RUNNING".into())],
        QueueChange::Resize { capacity, maximum, siblings } => {
            (capacity.iter().map(|value| edit(queue, "capacity", value)))
                .chain(maximum.iter().map(|value| edit(queue, "maximum-capacity", value)))
                .chain(siblings.iter().map(|(sibling, value)| edit(sibling, "capacity", value)))
                .collect()
        }
    }
}

impl Edit<'_> {
    fn setting(&self) -> String {
        format!("{PREFIX}.{}.{}", self.queue.raw(), self.key)
    }

    /// The percentage that the scheduler shows for this setting, if it is one.
    fn shown(&self, queues: &[Queue]) -> Option<f64> {
        let limit = if self.key == "capacity" { Limit::Guarantee } else { Limit::Maximum };
        find_queue(self.queue, queues).ok().filter(|_| self.key != "state")?.settings.get(&limit)?.value
    }
}

pub async fn plan(yarn: &Yarn, name: &QueuePath, change: &QueueChange) -> Result<Plan, Refusal> {
    let surroundings = Surroundings::read(yarn).await;
    let scheduler = surroundings.scheduler.as_ref().map_err(Clone::clone)?;
    let queues = &scheduler.queues;
    // YARN answers 200 and changes nothing unless it is given full paths.
    let queue = find_queue(name, queues)?;
    let mut change = change.clone();
    if let QueueChange::Resize { siblings, .. } = &mut change {
        for (sibling, _) in siblings {
            *sibling = find_queue(sibling, queues)?.path.clone();
        }
    }
    let edits = edits(&queue.path, &change);
    match scheduler.policy {
        Policy::Fifo => return Err(Refusal::impossible("the FIFO scheduler's one queue cannot be changed")),
        Policy::Fair => return Err(edit_allocation_file(&edits)),
        Policy::Capacity => check_values(&edits, queues)?,
    }
    match stored(yarn).await {
        Err(Fault::Failed { status: 400, .. } | Fault::NotYarn { .. }) => return Err(edit_capacity_file(&edits)),
        result => result?,
    };

    let mut plan = Plan::new(Action::Queue { queue: queue.path.clone(), change: change.clone() });
    let apps = queue.apps.map_or("apps unknown".into(), |apps| units::counted(apps, "app"));
    plan.targets.push(Target::new(&queue.path.0, format!("{}, {apps}", <&str>::from(queue.state))));
    for edit in &edits {
        let from = edit.shown(queues).map(|old| format!(" from {}", units::decimal(old))).unwrap_or_default();
        plan.effects.push(format!("Sets {}{from} to {}.", edit.setting(), edit.value).into());
        let losers = losers(edit, queues).filter(|queue| {
            let is_at_risk = |leaf: &Queue| {
                leaf.used.as_ref().is_none_or(|used| used.memory_mb > 0) && surroundings.may_preempt(leaf)
            };
            queues.iter().any(|leaf| queue.path.contains(&leaf.path) && is_at_risk(leaf))
        });
        let risk = |queue: &Queue| {
            format!("If the {} of {} falls, what it holds above that may be preempted.", edit.key, queue.path).into()
        };
        plan.risks.extend(losers.map(risk));
    }
    if change == QueueChange::Stop {
        plan.risks.push("Its apps run on, but every app submitted to it from now on fails.".into());
    }
    if surroundings.settings.text("yarn.scheduler.configuration.store.class") == Some("memory") {
        plan.effects
            .push("The cluster keeps this in memory only, and forgets it when the ResourceManager restarts.".into());
    }
    Ok(plan)
}

/// The queue itself and its siblings, in the default partition.
fn siblings<'a>(path: &'a QueuePath, queues: &'a [Queue]) -> impl Iterator<Item = &'a Queue> {
    let parent = |path: &'a QueuePath| path.raw().rsplit_once('.').map(|(parent, _)| parent);
    queues.iter().filter(move |queue| queue.partition.is_default() && parent(&queue.path) == parent(path))
}

/// The queues that `edit` may take from. One weight's gain is every other's loss.
fn losers<'a>(edit: &'a Edit, queues: &'a [Queue]) -> impl Iterator<Item = &'a Queue> {
    let percentages = edit.shown(queues).zip(edit.value.raw().parse::<f64>().ok());
    siblings(edit.queue, queues).filter(move |queue| match percentages {
        _ if edit.key == "state" => false,
        Some((old, new)) => queue.path == *edit.queue && new < old,
        None => queue.path == *edit.queue || edit.key == "capacity",
    })
}

/// Refuses what would stop the scheduler from loading its settings.
fn check_values(edits: &[Edit], queues: &[Queue]) -> Result<(), Refusal> {
    let percent = |edit: &Edit| edit.value.raw().parse::<f64>().ok();
    for edit in edits.iter().filter(|edit| edit.key != "state") {
        let text = edit.value.raw();
        let is_weight = text.strip_suffix('w').is_some_and(|weight| weight.parse::<f64>().is_ok());
        let is_vector = text.starts_with('[') && text.ends_with(']') && !text.contains(['<', '&']);
        if !(is_weight || is_vector || percent(edit).is_some_and(|percent| (0.0..=100.0).contains(&percent))) {
            let value = &edit.value;
            let forms = "a percentage up to 100, a weight such as 2w, or [memory=8192,vcores=8]";
            return Err(Refusal::impossible(format!("`{value}` is no {}; give {forms}", edit.key)));
        }
    }
    let Some(resized) = edits.iter().find(|edit| edit.key == "capacity") else { return Ok(()) };
    let share = |queue: &Queue| match edits.iter().find(|edit| edit.key == "capacity" && *edit.queue == queue.path) {
        Some(edit) => percent(edit),
        None => queue.settings.get(&Limit::Guarantee)?.value,
    };
    match siblings(resized.queue, queues).map(share).sum::<Option<f64>>() {
        Some(sum) if (sum - 100.0).abs() > 0.05 && sum > 0.0 => Err(Refusal::impossible(format!(
            "the capacities of {} and its siblings would add up to {}, not 100; change a sibling in the same step \
             (--sibling QUEUE=CAPACITY)",
            resized.queue,
            units::decimal(sum)
        ))),
        _ => Ok(()),
    }
}

async fn stored(yarn: &Yarn) -> Result<Settings, Fault> {
    yarn.api.get::<SettingsReply>(Request::get(&["scheduler-conf"]).large()).await
}

fn edit_capacity_file(edits: &[Edit]) -> Refusal {
    let property =
        |edit: &Edit| format!("<property><name>{}</name><value>{}</value></property>", edit.setting(), edit.value);
    let steps = ["# in capacity-scheduler.xml, on every ResourceManager:".to_owned()]
        .into_iter()
        .chain(edits.iter().map(property));
    Refusal::ByHand {
        why: "this cluster keeps its queues in a file, so nothing was changed; an admin can make this edit".into(),
        steps: steps.chain(["# then:".into(), "yarn rmadmin -refreshQueues".into()]).map(Text::from).collect(),
    }
}

fn edit_allocation_file(edits: &[Edit]) -> Refusal {
    let element = |edit: &Edit| {
        let (queue, value) = (edit.queue, edit.value.to_string());
        match (edit.key, value.as_str()) {
            ("state", "STOPPED") => {
                format!("{queue}: <maxRunningApps>0</maxRunningApps> (Fair has no stop: new apps will wait)")
            }
            ("state", _) => format!("{queue}: remove <maxRunningApps>0</maxRunningApps>"),
            ("capacity", _) => format!("{queue}: <weight>{}</weight>", value.trim_end_matches('w')),
            (_, value) if value.parse::<f64>().is_ok() => format!("{queue}: <maxResources>{value}%</maxResources>"),
            (_, value) => format!("{queue}: <maxResources>{value}</maxResources>"),
        }
    };
    let steps =
        ["# in fair-scheduler.xml, on every ResourceManager:".to_owned()].into_iter().chain(edits.iter().map(element));
    Refusal::ByHand {
        why: "the Fair Scheduler keeps its queues in a file, so nothing was changed; an admin can make this edit"
            .into(),
        steps: steps
            .chain(["# then wait 10 s, or:".into(), "yarn rmadmin -refreshQueues".into()])
            .map(Text::from)
            .collect(),
    }
}

pub async fn carry_out(yarn: &Yarn, path: &QueuePath, change: &QueueChange) -> Done {
    let edits = edits(path, change);
    let update = |edits: &[Edit]| {
        let entries: Vec<Json> = edits.iter().map(|edit| json!({"key": edit.key, "value": edit.value})).collect();
        json!({"queue-name": edits.first().map(|edit| edit.queue), "params": {"entry": entries}})
    };
    let updates: Vec<Json> = edits.chunk_by(|a, b| a.queue == b.queue).map(update).collect();
    let sent = yarn.api.write(Method::PUT, &["scheduler-conf"], Some(json!({"update-queue": updates}))).await;
    read_back(sent, || async {
        let (scheduler, stored) = tokio::try_join!(yarn.api.scheduler(), stored(yarn))?;
        let state = find_queue(path, &scheduler.queues).map(|queue| queue.state).unwrap_or_default();
        let holds = |edit: &Edit| match (edit.shown(&scheduler.queues), edit.value.raw().parse::<f64>()) {
            _ if edit.key == "state" => (state == QueueState::Running) == (*change == QueueChange::Start),
            (Some(shown), Ok(asked)) => (shown - asked).abs() < 0.05,
            _ => stored.text(&edit.setting()) == Some(edit.value.raw()),
        };
        Ok(match (edits.iter().find(|edit| !holds(edit)), change) {
            (Some(edit), _) => Seen::NotYet(format!("the {} of {} has not changed", edit.key, edit.queue)),
            (None, QueueChange::Resize { .. }) => Seen::Done("resized".into()),
            (None, _) if state == QueueState::Draining => Seen::Done("stopped; its apps run on".into()),
            (None, _) => Seen::Done(<&str>::from(state).into()),
        })
    })
    .await
}
