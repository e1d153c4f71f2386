//! `schedtop lint`.

mod report;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};

use self::report::{Report, capacity_rows, fair_rows, write_tree};
use crate::formats::scheduler::{Loaded, Refused};
use crate::inputs::{hadoop_conf, scheduler_file};
use crate::listing::export::write_json;
use crate::model::resources::Resources;
use crate::model::text::Text;
use crate::model::units::counted;
use crate::scheduler::policy::Settings;
use crate::scheduler::state::size::Size;
use crate::sim::resize::DEFAULT_NODE;
use crate::sim::scenario::limits;

/// Of a cluster whose size is not given.
const NODES: i64 = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// capacity-scheduler.xml, fair-scheduler.xml, the reply of /scheduler-conf, or the settings as EMR, Dataproc,
    /// Ambari or Cloudera Manager keeps them
    /// [default: the one that the site in --hadoop-conf uses]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    scheduler_config: Option<PathBuf>,
    #[command(flatten)]
    size: ClusterSize,
    /// How to print the result
    #[arg(short, long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    output: Format,
}

/// A cluster of equal nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::Args)]
pub struct ClusterSize {
    /// How many nodes the cluster has
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=limits::NODES))]
    pub nodes: Option<i64>,
    /// Each node's memory [default: 10240]
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(i64).range(1..=limits::MEMORY_MB))]
    pub node_mb: Option<i64>,
    /// Each node's cores [default: 10]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=10_000))]
    pub node_vcores: Option<i64>,
}

impl ClusterSize {
    pub fn node(&self) -> Size {
        Size::new(self.node_mb.unwrap_or(DEFAULT_NODE.memory_mb), self.node_vcores.unwrap_or(DEFAULT_NODE.vcores))
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn run(arguments: &Arguments, hadoop_conf: Option<&Path>, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    let from_environment = hadoop_conf::installed();
    let site = hadoop_conf.or(from_environment.as_deref());
    let loaded = match arguments.file.as_ref().or(arguments.scheduler_config.as_ref()) {
        Some(file) => scheduler_file::load(file, site),
        None => scheduler_file::from_site(site.context("name a scheduler's file, or its folder with --hadoop-conf")?),
    };
    let nodes = arguments.size.nodes.unwrap_or(NODES);
    let cluster = arguments.size.node().times(nodes);
    let blank = Report { nodes, memory_mb: cluster.memory_mb, vcores: cluster.vcores, ..Report::default() };
    let loaded: Loaded = match loaded {
        Ok(loaded) => loaded,
        Err(Refused(errors)) => {
            if arguments.output == Format::Json {
                write_json(&Report { errors: errors.iter().map(Into::into).collect(), ..blank }, out)?;
            }
            bail!(Refused(errors));
        }
    };
    let (policy, queues) = match &loaded.settings {
        Settings::Capacity(config) => ("capacity", capacity_rows(config, cluster)),
        Settings::Fair(config) => ("fair", fair_rows(config, cluster)),
        Settings::Priority(_) | Settings::Fifo(_) => {
            bail!("the site runs the FIFO scheduler, which has no file to check")
        }
    };
    let findings = loaded.review(cluster);
    let warnings = findings.iter().map(Into::into).collect();
    let report = Report { loads: true, policy: Some(policy), queues, warnings, notes: loaded.notes.clone(), ..blank };
    if arguments.output == Format::Json {
        write_json(&report, out)?;
        return Ok(ExitCode::SUCCESS);
    }
    let site = site.map_or("YARN's defaults, where the file is silent; --hadoop-conf gives yours".into(), |site| {
        site.to_string_lossy()
    });
    let assumed = if arguments.size == ClusterSize::default() { "; --nodes and --node-mb give yours" } else { "" };
    writeln!(out, "Policy   {policy}\nSite     {}", Text::from(&*site))?;
    writeln!(out, "Cluster  {}, {} in all{assumed}\n", counted(nodes, "node"), Resources::from(cluster))?;
    write_tree(&report, out)?;
    loaded.notes.iter().try_for_each(|note| writeln!(out, "\n{note}"))?;
    findings.iter().try_for_each(|finding| writeln!(out, "\nwarning: {finding}"))?;
    let warnings = if findings.is_empty() { "no warning".into() } else { counted(findings.len(), "warning") };
    writeln!(out, "\nThese settings load, with {warnings}.")?;
    Ok(ExitCode::SUCCESS)
}
