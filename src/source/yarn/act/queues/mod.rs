//! Stops, starts and resizes queues.
//!
//! The change is made over REST where the scheduler's configuration store allows it. Otherwise the action is refused
//! with the edit that an admin can make to the file.

mod fair_edits;
mod resize;
mod stop_start;

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::cluster_profile::{ClusterProfile, QueueStore, STORE_CLASS_KEY};
use super::{WriteResult, by_hand, forecast};
use crate::model::action::{Action, QueueChange, Refusal};
use crate::model::plan::{Plan, Target};
use crate::model::queue::QueuePath;
use crate::model::text::Text;
use crate::model::units;
use crate::source::planning::lookup::find_queue;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::RequestError;
use crate::source::yarn::wire::capacity::PREFIX;
use crate::source::yarn::wire::scheduler::YarnPolicy;

/// A change to one setting of one Capacity Scheduler queue.
#[derive(Clone, Debug, PartialEq)]
struct QueueEdit {
    queue: QueuePath,
    key: &'static str,
    /// The new value. `None` removes the setting.
    value: Option<Text>,
}

impl QueueEdit {
    fn new(queue: &QueuePath, key: &'static str, value: impl Into<Text>) -> Self {
        Self { queue: queue.clone(), key, value: Some(value.into()) }
    }

    fn full_key(&self) -> String {
        full_key(&self.queue, self.key)
    }
}

/// The full key of a queue's setting, such as `yarn.scheduler.capacity.root.etl.state`.
fn full_key(queue: &QueuePath, key: &str) -> String {
    format!("{PREFIX}.{}.{key}", queue.raw())
}

pub async fn plan(yarn: &Yarn, name: &QueuePath, change: &QueueChange) -> Result<Plan, Refusal> {
    let cluster = ClusterProfile::read(yarn).await?;
    let scheduler = cluster.scheduler()?;
    if scheduler.policy == YarnPolicy::Fifo {
        return Err(Refusal::impossible("the FIFO scheduler's only queue cannot be changed"));
    }
    // YARN answers 200 and changes nothing unless it is given full paths.
    let queue = find_queue(name, &scheduler.queues)?;
    let mut change = change.clone();
    if let QueueChange::Resize { siblings, .. } = &mut change {
        for (sibling, _) in siblings {
            *sibling = find_queue(sibling, &scheduler.queues)?.path.clone();
        }
    }
    if scheduler.policy == YarnPolicy::Fair {
        return Err(fair_edits::instructions(queue, &change, &scheduler.queues));
    }
    let mut plan = Plan::new(Action::Queue { queue: queue.path.clone(), change: change.clone() });
    let apps = queue.apps.map_or("apps unknown".into(), |apps| units::counted(apps, "app"));
    plan.targets.push(Target::new(&queue.path.0, format!("{}, {apps}", <&str>::from(queue.state))));
    let edits = match &change {
        QueueChange::Stop | QueueChange::Start => {
            let state_change = stop_start::QueueStateChange::new(&cluster, queue, &change)?;
            state_change.describe(&mut plan);
            state_change.edits
        }
        QueueChange::Resize { .. } => {
            let resize = resize::QueueResize::new(&cluster, queue, &change)?;
            resize.describe(&mut plan);
            forecast::assess(yarn, &cluster, &yarn.api.nodes().await?, &resize.steps(), &mut plan).await;
            resize.edits
        }
    };
    match &cluster.store {
        QueueStore::File => return Err(capacity_file_instructions(&edits, &plan)),
        QueueStore::Forbidden(error) => {
            return Err(Refusal::impossible(format!("{error}; only a YARN admin may change a queue")));
        }
        QueueStore::Mutable(_) => {}
    }
    if cluster.site.text(STORE_CLASS_KEY) == Some("memory") {
        plan.effects
            .push("The cluster keeps this in memory only, and forgets it when the ResourceManager restarts.".into());
    }
    Ok(plan)
}

/// A refusal that says how to make `edits` in `capacity-scheduler.xml`, and what they would do to running apps.
fn capacity_file_instructions(edits: &[QueueEdit], plan: &Plan) -> Refusal {
    let line = |edit: &QueueEdit| match &edit.value {
        Some(value) => format!("<property><name>{}</name><value>{value}</value></property>", edit.full_key()),
        None => format!("# remove {} if it is RUNNING", edit.full_key()),
    };
    let warnings = plan.impacts.iter().map(|impact| format!("# {}", impact.describe().text));
    let steps =
        warnings.chain(["# in capacity-scheduler.xml, on every ResourceManager:".into()]).chain(edits.iter().map(line));
    by_hand(
        "this cluster keeps its queues in a file, so nothing was changed; an admin can make this edit",
        steps.chain(["# then:".into(), "yarn rmadmin -refreshQueues".into()]),
    )
}

/// Applies `change` and reads it back. The edits are worked out again, since a queue may have been created or stopped
/// while the dialog was open.
pub async fn carry_out(yarn: &Yarn, path: &QueuePath, change: &QueueChange) -> WriteResult {
    let cluster = ClusterProfile::read(yarn).await?;
    let to_text = |refusal: Refusal| Text::from(refusal.to_string());
    let queue = find_queue(path, &cluster.scheduler()?.queues).map_err(to_text)?;
    match change {
        QueueChange::Stop | QueueChange::Start => {
            let state_change = stop_start::QueueStateChange::new(&cluster, queue, change).map_err(to_text)?;
            state_change.read_back(yarn, write(yarn, &state_change.edits).await).await
        }
        QueueChange::Resize { .. } => {
            let resize = resize::QueueResize::new(&cluster, queue, change).map_err(to_text)?;
            resize.read_back(yarn, write(yarn, &resize.edits).await).await
        }
    }
}

/// Sends all `edits` in one request, since the scheduler validates the settings as a whole.
async fn write(yarn: &Yarn, edits: &[QueueEdit]) -> Result<(), RequestError> {
    let entry = |edit: &QueueEdit| {
        edit.value.as_ref().map_or(json!({"key": edit.key}), |value| json!({"key": edit.key, "value": value}))
    };
    let update = |edits: &[QueueEdit]| {
        let entries: Vec<Json> = edits.iter().map(entry).collect();
        json!({"queue-name": edits.first().map(|edit| &edit.queue), "params": {"entry": entries}})
    };
    let updates: Vec<Json> = edits.chunk_by(|one, next| one.queue == next.queue).map(update).collect();
    yarn.api.write(Method::PUT, &["scheduler-conf"], Some(json!({"update-queue": updates}))).await
}
