//! Stop, start and resize queues: over REST where the cluster's store allows it, and otherwise as an edit to make.

mod fair_edits;
mod resize;
mod share;
mod state;

use reqwest::Method;
use serde_json::{Value as Json, json};

use super::surroundings::{QueueStore, STORE, Surroundings};
use super::{Done, by_hand, forecast};
use crate::model::action::{Action, QueueChange, Refusal};
use crate::model::plan::{Plan, Target};
use crate::model::queue::QueuePath;
use crate::model::text::Text;
use crate::model::units;
use crate::source::planning::lookup::find_queue;
use crate::source::yarn::Yarn;
use crate::source::yarn::access::Fault;
use crate::source::yarn::wire::capacity::PREFIX;
use crate::source::yarn::wire::scheduler::Policy;

/// One setting of one of Capacity's queues.
#[derive(Clone, Debug, PartialEq)]
struct Edit {
    queue: QueuePath,
    key: &'static str,
    /// `None` removes the setting.
    value: Option<Text>,
}

impl Edit {
    fn new(queue: &QueuePath, key: &'static str, value: impl Into<Text>) -> Self {
        Self { queue: queue.clone(), key, value: Some(value.into()) }
    }

    fn setting(&self) -> String {
        setting(&self.queue, self.key)
    }
}

fn setting(queue: &QueuePath, key: &str) -> String {
    format!("{PREFIX}.{}.{key}", queue.raw())
}

pub async fn plan(yarn: &Yarn, name: &QueuePath, change: &QueueChange) -> Result<Plan, Refusal> {
    let surroundings = Surroundings::read(yarn).await?;
    let scheduler = surroundings.scheduler()?;
    if scheduler.policy == Policy::Fifo {
        return Err(Refusal::impossible("the FIFO scheduler's one queue cannot be changed"));
    }
    // YARN answers 200 and changes nothing unless it is given full paths.
    let queue = find_queue(name, &scheduler.queues)?;
    let mut change = change.clone();
    if let QueueChange::Resize { siblings, .. } = &mut change {
        for (sibling, _) in siblings {
            *sibling = find_queue(sibling, &scheduler.queues)?.path.clone();
        }
    }
    if scheduler.policy == Policy::Fair {
        return Err(fair_edits::print(queue, &change, &scheduler.queues));
    }
    let mut plan = Plan::new(Action::Queue { queue: queue.path.clone(), change: change.clone() });
    let apps = queue.apps.map_or("apps unknown".into(), |apps| units::counted(apps, "app"));
    plan.targets.push(Target::new(&queue.path.0, format!("{}, {apps}", <&str>::from(queue.state))));
    let edits = match &change {
        QueueChange::Stop | QueueChange::Start => {
            let switch = state::Switch::new(&surroundings, queue, &change)?;
            switch.describe(&mut plan);
            switch.edits
        }
        QueueChange::Resize { .. } => {
            let resize = resize::Resize::new(&surroundings, queue, &change)?;
            resize.describe(&mut plan);
            forecast::assess(yarn, &surroundings, &yarn.api.nodes().await?, &resize.steps(), &mut plan).await;
            resize.edits
        }
    };
    match &surroundings.store {
        QueueStore::File => return Err(edit_capacity_file(&edits, &plan)),
        QueueStore::Closed(fault) => {
            return Err(Refusal::impossible(format!("{fault}; only a YARN admin may change a queue")));
        }
        QueueStore::Mutable(_) => {}
    }
    if surroundings.site.text(STORE) == Some("memory") {
        plan.effects
            .push("The cluster keeps this in memory only, and forgets it when the ResourceManager restarts.".into());
    }
    Ok(plan)
}

fn edit_capacity_file(edits: &[Edit], plan: &Plan) -> Refusal {
    let line = |edit: &Edit| match &edit.value {
        Some(value) => format!("<property><name>{}</name><value>{value}</value></property>", edit.setting()),
        None => format!("# remove {} if it is RUNNING", edit.setting()),
    };
    let warnings = plan.impacts.iter().map(|impact| format!("# {}", impact.describe().text));
    let steps =
        warnings.chain(["# in capacity-scheduler.xml, on every ResourceManager:".into()]).chain(edits.iter().map(line));
    by_hand(
        "this cluster keeps its queues in a file, so nothing was changed; an admin can make this edit",
        steps.chain(["# then:".into(), "yarn rmadmin -refreshQueues".into()]),
    )
}

/// The edits are worked out afresh, since a queue may have been made or stopped while the dialog was open.
pub async fn carry_out(yarn: &Yarn, path: &QueuePath, change: &QueueChange) -> Done {
    let surroundings = Surroundings::read(yarn).await?;
    let words = |refusal: Refusal| Text::from(refusal.to_string());
    let queue = find_queue(path, &surroundings.scheduler()?.queues).map_err(words)?;
    match change {
        QueueChange::Stop | QueueChange::Start => {
            let switch = state::Switch::new(&surroundings, queue, change).map_err(words)?;
            switch.read_back(yarn, write(yarn, &switch.edits).await).await
        }
        QueueChange::Resize { .. } => {
            let resize = resize::Resize::new(&surroundings, queue, change).map_err(words)?;
            resize.read_back(yarn, write(yarn, &resize.edits).await).await
        }
    }
}

/// In one request, since the scheduler checks the settings as a whole.
async fn write(yarn: &Yarn, edits: &[Edit]) -> Result<(), Fault> {
    let entry = |edit: &Edit| {
        edit.value.as_ref().map_or(json!({"key": edit.key}), |value| json!({"key": edit.key, "value": value}))
    };
    let update = |edits: &[Edit]| {
        let entries: Vec<Json> = edits.iter().map(entry).collect();
        json!({"queue-name": edits.first().map(|edit| &edit.queue), "params": {"entry": entries}})
    };
    let updates: Vec<Json> = edits.chunk_by(|one, next| one.queue == next.queue).map(update).collect();
    yarn.api.write(Method::PUT, &["scheduler-conf"], Some(json!({"update-queue": updates}))).await
}
