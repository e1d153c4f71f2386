//! Stops and starts partitions.

use super::shown;
use crate::model::action::{Action, QueueChange, Refusal};
use crate::model::plan::{Plan, Target};
use crate::model::queue::QueuePath;
use crate::source::planning::read_back::{ReadBack, WriteResult, read_back};
use crate::source::slurm::Slurm;
use crate::source::slurm::wire::cluster::PartitionState;

/// The state that `change` gives the partition `name`, and the state that it has now.
async fn transition(slurm: &Slurm, name: &QueuePath, change: &QueueChange) -> Result<[PartitionState; 2], Refusal> {
    let partitions = slurm.client.read_partitions().await?;
    let present = partitions.iter().find(|partition| partition.name == name.0).map(|partition| partition.state);
    let why = match (change, present) {
        (QueueChange::Resize { .. }, _) => {
            "a partition has no share to set; limits belong to accounts and QOSes, and `sacctmgr` sets them".into()
        }
        (_, None) => "no such partition; `schedtop get partitions` lists them".into(),
        (QueueChange::Stop, Some(PartitionState::Up)) => return Ok([PartitionState::Drain, PartitionState::Up]),
        // DRAIN would let the jobs of a partition that is DOWN start.
        (QueueChange::Stop, Some(state)) => format!("it is already {state}"),
        (QueueChange::Start, Some(PartitionState::Up)) => "it is already UP".to_owned(),
        (QueueChange::Start, Some(state)) => return Ok([PartitionState::Up, state]),
    };
    Err(Refusal::impossible(format!("{name}: {why}")))
}

fn command(slurm: &Slurm, name: &QueuePath, state: PartitionState) -> Vec<String> {
    slurm.admin_update(&[format!("PartitionName={}", name.raw()), format!("State={state}")])
}

pub async fn plan(slurm: &Slurm, name: &QueuePath, change: &QueueChange) -> Result<Plan, Refusal> {
    let [wanted, present] = transition(slurm, name, change).await?;
    let effect = match wanted {
        PartitionState::Up => "The partition accepts jobs and starts them.",
        _ => "The partition accepts no new jobs. Running jobs go on, and those that are queued still start.",
    };
    let undone = "`scontrol reconfigure`, or a restart of the controller, puts back the state in slurm.conf.";
    Ok(Plan {
        targets: vec![Target::new(&name.0, present.to_string())],
        effects: vec![shown(&command(slurm, name, wanted)), effect.into(), undone.into()],
        ..Plan::new(Action::Queue { queue: name.clone(), change: change.clone() })
    })
}

pub async fn carry_out(slurm: &Slurm, name: &QueuePath, change: &QueueChange) -> WriteResult {
    let [wanted, _] = transition(slurm, name, change).await.map_err(|refusal| refusal.to_string())?;
    let sent = slurm.run_as_admin(&command(slurm, name, wanted)).await;
    let check = || async {
        let is_changed = slurm
            .client
            .read_partitions()
            .await?
            .iter()
            .any(|partition| partition.name == name.0 && partition.state == wanted);
        Ok(if is_changed {
            ReadBack::Applied(format!("now {wanted}"))
        } else {
            ReadBack::NotYet(format!("it is not {wanted}"))
        })
    };
    read_back(sent, check).await
}
