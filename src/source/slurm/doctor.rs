//! The steps of `schedtop doctor` on Slurm.

use super::client::{JUST_READ, JobOwners, SlurmClient};
use super::wire::cluster::SlurmSettings;
use crate::clock::wall_clock;
use crate::model::units::counted;
use crate::source::doctor::DoctorVerdict::{Fail, Good, Limited};
use crate::source::doctor::Reporter;

/// Ages are taken from the controller's times as they are, so a larger difference between the clocks shows in them.
const LARGEST_SKEW_MS: i64 = 5_000;

pub async fn run(client: &SlurmClient, report: &Reporter) {
    if client.commands.is_remote() {
        match client.commands.connect().await {
            Ok(()) => report.add("ssh", Good, "logged in; every command shares this one connection"),
            Err(error) => return report.add("ssh", Fail, format!("{error}; try the same host with `ssh` alone")),
        }
    }
    match client.commands.text(&["sinfo", "--version"]).await {
        Ok(version) => report.add("commands", Good, version.trim()),
        Err(error) => return report.add("commands", Fail, error),
    }
    let settings = match client.settings(JUST_READ).await {
        Ok(settings) => settings,
        Err(error) => {
            return report.add("controller", Fail, format!("{error}; `scontrol ping` shows whether slurmctld is up"));
        }
    };
    report.add(
        "controller",
        Good,
        format!("cluster {}, Slurm {}", settings.get("ClusterName"), settings.get("SLURM_VERSION")),
    );
    match client.read_nodes().await {
        Ok(nodes) if nodes.is_empty() => report.add("nodes", Limited, "Slurm shows you no node"),
        Ok(nodes) => report.add("nodes", Good, counted(nodes.len(), "node")),
        Err(error) => report.add("nodes", Fail, error),
    }
    match client.read_jobs(JobOwners::Everyone).await {
        Ok(list) if let Some(gap) = list.coverage.gap() => report.add("jobs", Limited, gap),
        Ok(list) => report.add("jobs", Good, counted(list.jobs.len(), "row")),
        Err(error) => report.add("jobs", Fail, error),
    }
    match client.statistics().await.map(|statistics| statistics.at.0 - wall_clock().0) {
        Ok(lead) if lead.abs() > LARGEST_SKEW_MS => {
            report.add("clock", Limited, format!("the controller's differs from this machine's by {} s, and ages are wrong by that much; synchronise both with NTP", lead.abs() / 1000));
        }
        Ok(_) => report.add("clock", Good, "it agrees with this machine's"),
        Err(error) => report.add("load", Limited, format!("{error}; the scheduler's load will be unknown")),
    }
    if !settings.memory_scheduling().is_scheduled() {
        report.add("memory", Limited, "this cluster does not schedule memory, so the memory that jobs hold is unknown");
    }
    check_accounting(client, &settings, report).await;
}

async fn check_accounting(client: &SlurmClient, settings: &SlurmSettings, report: &Reporter) {
    let level = match settings.has_accounting() {
        true => client.admin_level().await.map_err(|error| error.to_string()),
        false => Err("this cluster has none".to_owned()),
    };
    match &level {
        Ok(_) => report.add("accounting", Good, "slurmdbd answers"),
        Err(why) => report.add(
            "accounting",
            Limited,
            format!(
                "{why}; jobs are forgotten {} after their end, and accounts are not shown",
                settings.get("MinJobAge")
            ),
        ),
    }
    let caller = match client.caller().await {
        Ok(caller) => caller,
        Err(error) => return report.add("rights", Limited, format!("{error}; so `--me` will not work")),
    };
    let level = level.unwrap_or_default();
    match level.as_str() {
        _ if caller.raw() == "root" || level.starts_with("Admin") => {
            report.add("rights", Good, format!("{caller} may act on every job, node and partition"))
        }
        "Operator" => report.add(
            "rights",
            Limited,
            format!(
                "{caller} may act on every job; nodes and partitions need an admin, or `admin_prefix` in a context"
            ),
        ),
        _ => report.add(
            "rights",
            Limited,
            format!(
                "{caller} may act on their own jobs; nodes and partitions need an admin, or `admin_prefix` in a context"
            ),
        ),
    }
}
