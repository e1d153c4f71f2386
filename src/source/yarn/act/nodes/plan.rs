//! What a disable or a drain would do.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::means::Means;
use super::resize::{self, FAR_MS};
use super::roster::Roster;
use super::{NODES_AT_ONCE, Removal, risks, site};
use crate::model::action::Refusal;
use crate::model::impact::{Harm, Impact};
use crate::model::node::{Node, NodeId, NodeState};
use crate::model::plan::{Method, Plan, Target};
use crate::model::resources::Resources;
use crate::model::task::{Role, Task};
use crate::model::units;
use crate::source::planning::capacity_loss;
use crate::source::planning::lookup::{self, has_left};
use crate::source::yarn::Yarn;
use crate::source::yarn::act::casualties::{self, APPS_AT_ONCE, Casualty, amount};
use crate::source::yarn::act::forecast::{self, Step};
use crate::source::yarn::act::frameworks::{self, EndedBy, Obedience};
use crate::source::yarn::act::surroundings::Surroundings;
use crate::source::yarn::wire::nodes::{DRAINING_MB, is_shrunk};

/// The nodes that an action takes out of service, and what is on them.
pub struct Outage<'a> {
    pub surroundings: &'a Surroundings,
    pub all_nodes: &'a [Node],
    pub nodes: Vec<&'a Node>,
    pub method: Method,
    pub deadline: Option<Duration>,
    pub residents: Vec<Task>,
}

pub async fn plan(yarn: &Yarn, removal: &Removal) -> Result<Plan, Refusal> {
    if removal.deadline.is_some_and(|deadline| deadline.as_millis() > FAR_MS as u128) {
        return Err(Refusal::impossible("YARN takes a deadline of 24 days at most"));
    }
    let (roster, surroundings) = tokio::join!(Roster::read_unmasked(yarn), Surroundings::read(yarn));
    let roster = roster?;
    let surroundings = surroundings?;
    let means = Means::find(yarn, &surroundings, &roster).await;
    let choice = means.choose(removal);
    // With no way of our own, the plan is for the steps that are printed.
    let method =
        choice.clone().unwrap_or(if removal.deadline.is_some() { Method::SiteCommands } else { Method::Resize });

    let (mut nodes, mut skipped) = lookup::find_nodes(&removal.nodes, &roster.nodes);
    if let Some(gap) = &roster.gap {
        skipped.iter_mut().for_each(|missing| missing.note = format!("it is not listed, but {gap}").into());
    }
    if method == Method::SiteCommands {
        let hosts: Vec<_> = nodes.iter().filter(|node| !has_left(node)).map(|node| NodeId(node.host.clone())).collect();
        let neighbours = lookup::find_nodes(&hosts, &roster.nodes).0;
        nodes.extend(
            neighbours.into_iter().filter(|other| nodes.iter().all(|node| node.id != other.id)).collect::<Vec<_>>(),
        );
    }
    if let (Err(why), true) = (&choice, nodes.iter().any(|node| node.size.is_none() && !has_left(node))) {
        return Err(means.refuse(removal, why, &nodes, Vec::new()));
    }
    skipped.extend(nodes.iter().filter_map(|node| Some(Target::new(&node.id.0, obstacle(node, method, removal)?))));
    nodes.retain(|node| obstacle(node, method, removal).is_none());

    let mut plan = Plan { skipped, ..Plan::new(removal.action(nodes.iter().map(|node| node.id.clone()).collect())) };
    if nodes.is_empty() {
        return Ok(plan);
    }
    plan.gaps.extend(roster.gap.clone());
    for node in &nodes {
        plan.targets.push(Target::new(&node.id.0, describe(node)));
        // A label would leave a drain's deadline in force.
        let own = if method == Method::Label && is_shrunk(node) && means.against_resize().is_none() {
            Method::Resize
        } else {
            method
        };
        plan.methods.insert(node.id.0.clone(), own);
    }
    let residents = list_residents(yarn, &nodes, &mut plan).await;
    let outage = Outage {
        surroundings: &surroundings,
        all_nodes: &roster.nodes,
        nodes,
        method,
        deadline: removal.deadline,
        residents,
    };
    outage.weigh(yarn, &mut plan).await;
    match choice {
        Ok(Method::SiteCommands) => {
            let commands = site::preview(&yarn.site.decommission, &outage.nodes, removal.deadline.unwrap_or_default());
            plan.effects.extend(commands.map_err(Refusal::Impossible)?);
            Ok(plan)
        }
        Ok(_) => Ok(plan),
        Err(why) => {
            let warnings = plan.impacts.iter().map(|impact| impact.describe().text.to_string()).collect();
            Err(means.refuse(removal, &why, &outage.nodes, warnings))
        }
    }
}

fn obstacle(node: &Node, method: Method, removal: &Removal) -> Option<String> {
    match method {
        _ if node.state == NodeState::Decommissioning => Some("it is decommissioning already".into()),
        Method::Resize => resize::obstacle(node),
        Method::Label if removal.deadline.is_some() && node.tasks != Some(0) => resize::obstacle(node),
        _ => has_left(node).then(|| format!("it is {}; start its NodeManager on the host first", node.state.word())),
    }
}

pub fn describe(node: &Node) -> String {
    let size =
        node.capacity().filter(|size| size.memory_mb > DRAINING_MB).map_or("size unknown".into(), ToString::to_string);
    let tasks = node.tasks.map_or("tasks unknown".into(), |tasks| units::counted(tasks, "task"));
    format!("{}, {size}, {tasks}", node.state.word())
}

async fn list_residents(yarn: &Yarn, nodes: &[&Node], plan: &mut Plan) -> Vec<Task> {
    let ids: Vec<_> = nodes.iter().map(|node| node.id.clone()).collect();
    let list = async |id: NodeId| (yarn.api.node_tasks(&id).await, id);
    let mut residents = Vec::new();
    for (list, id) in stream::iter(ids).map(list).buffered(NODES_AT_ONCE).collect::<Vec<_>>().await {
        match list {
            Ok(list) => {
                residents.extend(list.tasks);
                plan.gaps.extend(list.gap);
            }
            Err(fault) => plan.gaps.push(format!("the tasks on {id} cannot be listed: {fault}").into()),
        }
    }
    residents
}

impl Outage<'_> {
    async fn weigh(&self, yarn: &Yarn, plan: &mut Plan) {
        let is_occupied = !self.residents.is_empty() || !plan.gaps.is_empty();
        // An empty node needs no deadline, so its label is the whole drain.
        let resizes = plan.methods.values().any(|method| *method == Method::Resize)
            || (self.method == Method::Label && self.deadline.is_some() && is_occupied);
        match self.deadline {
            Some(_) => self.end_residents(yarn, plan).await,
            None if resizes => self.warn_residents(yarn, plan).await,
            None => plan.gaps.clear(),
        }
        forecast::assess(yarn, self.surroundings, self.all_nodes, &self.steps(), plan).await;
        capacity_loss::assess(plan, self.all_nodes, &self.nodes, self.surroundings.largest_task().as_ref());
        risks::add(plan, self, resizes, is_occupied);
    }

    /// A decommissioning node shrinks to what it holds, and a resized one to nothing at once.
    fn steps(&self) -> Vec<Step> {
        let mut at_once = Vec::new();
        let mut at_deadline = vec![Step::Wait(self.deadline.unwrap_or_default()), Step::EndVictims];
        for node in self.nodes.iter().filter(|node| node.state == NodeState::Up) {
            let size = node.size.clone().unwrap_or_default();
            let kept = node.used.clone().filter(|_| self.method == Method::SiteCommands).unwrap_or_default();
            let freed = Resources::new(size.memory_mb - kept.memory_mb, size.vcores - kept.vcores);
            at_once.push(Step::Shrink(node.partition.clone(), freed));
            at_deadline.push(Step::Shrink(node.partition.clone(), kept));
        }
        at_once.into_iter().chain(at_deadline).collect()
    }

    async fn end_residents(&self, yarn: &Yarn, plan: &mut Plan) {
        if !plan.gaps.is_empty() {
            plan.hazards.push(
                "some tasks there cannot be listed, and a master among them would take its whole app along".into(),
            );
        }
        for casualty in casualties::gather(yarn, &self.residents).await {
            casualty.add_victims(plan);
            let Casualty { app, tasks, others } = &casualty;
            if !casualty.loses_master() {
                plan.add_impact(Impact::on(app, Harm::LosesTasks, format!("{} there", amount(tasks))));
                let hazard =
                    || format!("the master of {} may be there, and would take its whole app along", app.title()).into();
                plan.hazards.extend(casualty.may_lose_master().then(hazard));
                continue;
            }
            let next = frameworks::next_attempt(yarn, &self.surroundings.site, app, EndedBy::Scheduler).await;
            let elsewhere = match others {
                Ok(others) if others.is_empty() => None,
                Ok(others) => Some(format!("{} on other nodes", amount(others))),
                Err(_) => Some("any tasks that it has on other nodes".into()),
            };
            let along = elsewhere.as_ref().map(|tasks| format!(", {tasks} would end with it")).unwrap_or_default();
            plan.add_impact(Impact::on(app, next.harm(), format!("its master is there{along}, and {}", next.words())));
            if next.harm() < Harm::StartsOver {
                let verb = if next.harm() == Harm::Fails { "would" } else { "may" };
                plan.hazards.insert(0, format!("{} {verb} fail for good", app.title()).into());
            } else if let Some(elsewhere) = elsewhere {
                plan.hazards.push(format!("{} would lose its master, and {elsewhere}", app.title()).into());
            }
        }
    }

    /// A resize warns the masters of every task on the node, however far off its deadline is.
    async fn warn_residents(&self, yarn: &Yarn, plan: &mut Plan) {
        let workers: Vec<_> = self.residents.iter().filter(|task| task.role != Role::Master).cloned().collect();
        let ask = async |casualty: Casualty| {
            (frameworks::obedience(yarn, &self.surroundings.site, &casualty.app).await, casualty)
        };
        let casualties = casualties::gather(yarn, &workers).await;
        let mut unknown = Vec::new();
        for (obedience, Casualty { app, tasks, .. }) in
            stream::iter(casualties).map(ask).buffered(APPS_AT_ONCE).collect::<Vec<_>>().await
        {
            match obedience {
                Obedience::Obeys => {
                    let reason =
                        format!("its master obeys YARN's preemption notice, and gives back {} there", amount(&tasks));
                    plan.add_impact(Impact::on(&app, Harm::LosesTasks, reason));
                    plan.hazards.push(format!("{} would give back {}", app.title(), amount(&tasks)).into());
                }
                Obedience::Unknown => unknown.push(format!("{} ({})", app.title(), app.id)),
                Obedience::Ignores => {}
            }
        }
        plan.risks.extend(risks::notice(&unknown, &std::mem::take(&mut plan.gaps)));
    }
}
