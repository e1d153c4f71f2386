//! `schedtop node`.

use std::io::Write;
use std::time::Duration;

use anyhow::{bail, ensure};

use super::act::{self, Flags};
use super::invocation::Invocation;
use super::warn;
use crate::clock::wall_clock;
use crate::model::action::{Action, DEFAULT_DEADLINE, NodeChange};
use crate::model::interest::Interest;
use crate::model::node::{NodeId, NodeState};
use crate::model::resources::Resources;
use crate::model::snapshot::Snapshot;
use crate::model::units;
use crate::session::Session;

/// How long past its deadline a node may take to empty. YARN acts at the node's next heartbeat.
const GRACE: Duration = Duration::from_secs(30);
/// A decommission is checked only every 20 s, and its NodeManager must then stop.
const DECOMMISSION_GRACE: Duration = Duration::from_mins(2);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start no new task there; running ones continue
    Disable(Nodes),
    /// Disable, then preempt what is left at a deadline
    Drain {
        /// [default: 10m]
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        deadline: Option<Duration>,
        /// Exit only once the nodes are empty
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        nodes: Nodes,
    },
    /// Undo a disable or a drain
    Enable {
        /// The size to give it, if that cannot be found: MiB, or such as 128GiB
        #[arg(long, value_name = "SIZE", requires = "vcores", value_parser = memory)]
        memory: Option<i64>,
        /// The cores to give it
        #[arg(long, value_name = "N", requires = "memory")]
        vcores: Option<i32>,
        #[command(flatten)]
        nodes: Nodes,
    },
}

#[derive(clap::Args)]
pub struct Nodes {
    /// Ids or hosts
    #[arg(required = true, value_name = "NODE")]
    names: Vec<String>,
    /// Why, for the log of actions and the node's row
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

fn memory(text: &str) -> Result<i64, &'static str> {
    units::parse_memory(text).map(|mb| mb as i64).ok_or("give a size such as 8192 or 128GiB")
}

pub async fn run(invocation: &Invocation, command: Command, out: &mut dyn Write) -> anyhow::Result<()> {
    let (Nodes { names, reason, flags }, change, wait) = match command {
        Command::Disable(nodes) => (nodes, NodeChange::Disable, None),
        Command::Drain { deadline, wait, nodes } => {
            let deadline = deadline.unwrap_or(DEFAULT_DEADLINE);
            (nodes, NodeChange::Drain { deadline }, wait.then_some(deadline))
        }
        Command::Enable { memory, vcores, nodes } => {
            let size = memory.zip(vcores).map(|(memory_mb, vcores)| Resources::new(memory_mb, vcores.into()));
            (nodes, NodeChange::Enable { size }, None)
        }
    };
    let session = invocation.session()?;
    let action =
        Action::Node { nodes: names.into_iter().map(NodeId::from).collect(), change, reason: reason.map(Into::into) };
    let results = act::run(&session, action, &flags, out).await?;
    match wait.filter(|_| !results.is_empty()) {
        Some(deadline) => {
            until_empty(&session, results.into_iter().map(|done| NodeId(done.target)).collect(), deadline, out).await
        }
        None => Ok(()),
    }
}

async fn until_empty(
    session: &Session,
    mut nodes: Vec<NodeId>,
    deadline: Duration,
    out: &mut dyn Write,
) -> anyhow::Result<()> {
    let due = wall_clock() + deadline;
    let mut subscription = session.subscribe([Interest::Nodes].into());
    let mut snapshot = Snapshot::default();
    let mut last_news = String::new();
    while !nodes.is_empty() {
        let _ = out.flush();
        ensure!(subscription.advance(&mut snapshot).await, "the cluster can no longer be watched");
        let news = match snapshot.nodes.status.problem() {
            Some(why) => why.to_string(),
            None => {
                let mut left = Vec::new();
                for id in std::mem::take(&mut nodes) {
                    match snapshot.nodes.get(&id).map(|node| (&node.state, node.tasks)) {
                        Some(
                            (NodeState::Draining { .. } | NodeState::Disabled, Some(0))
                            | (NodeState::Decommissioned, _),
                        ) => drop(writeln!(out, "{id}: empty")),
                        // With no task left it still serves shuffle data, so it is not done until it has gone.
                        Some((NodeState::Draining { .. } | NodeState::Decommissioning, tasks)) => {
                            left.push(format!(
                                "{id}: {} left",
                                tasks.map_or("tasks".into(), |tasks| units::counted(tasks, "task"))
                            ));
                            nodes.push(id);
                        }
                        Some((state, _)) => bail!("{id} is no longer draining: it is {}", state.word()),
                        None => bail!("{id} has left the cluster while draining"),
                    }
                }
                left.join("; ")
            }
        };
        let is_draining = |id: &NodeId| snapshot.nodes.get(id).is_some_and(|node| node.state.is_fenced());
        if snapshot.nodes.status.problem().is_none() && nodes.iter().any(is_draining) && wall_clock() >= due + GRACE {
            bail!(
                "still not empty, well past the deadline: {news}. Under lazy preemption YARN only marks tasks; \
                 decommission the node, or use `schedtop task kill`"
            );
        }
        ensure!(
            nodes.is_empty() || wall_clock() < due + DECOMMISSION_GRACE,
            "still not empty, well past the deadline: {news}"
        );
        if news != last_news && !news.is_empty() {
            warn(&news);
        }
        last_news = news;
    }
    Ok(())
}
