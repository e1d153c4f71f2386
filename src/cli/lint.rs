//! `schedtop lint`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::formats::scheduler::{Finding, Loaded, Refused};
use crate::model::listing::export::write_json;
use crate::model::queue::{QueueKind, QueuePath};
use crate::model::resources::{Partition, Resources};
use crate::model::text::Text;
use crate::model::units::{count, counted, memory, percent, ratio};
use crate::scheduler::policy::{Settings, capacity, fair};
use crate::scheduler::state::size::Size;
use crate::sim::scenario::limits;
use crate::source::scheduler_file;

/// Of a cluster whose size is not given. Each node is then as large as one of SLS's.
const NODES: i64 = 10;
const NODE: Size = Size::new(10_240, 10);

#[derive(clap::Args)]
pub struct Arguments {
    /// capacity-scheduler.xml, fair-scheduler.xml, Ambari's key=value text, or the reply of /scheduler-conf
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
        Size::new(self.node_mb.unwrap_or(NODE.memory_mb), self.node_vcores.unwrap_or(NODE.vcores))
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

/// The field names are a contract with scripts.
#[derive(Default, Serialize)]
struct Report {
    loads: bool,
    policy: Option<&'static str>,
    nodes: i64,
    memory_mb: i64,
    vcores: i64,
    queues: Vec<QueueRow>,
    errors: Vec<FindingRow>,
    warnings: Vec<FindingRow>,
}

#[derive(Serialize)]
struct QueueRow {
    path: QueuePath,
    kind: QueueKind,
    used_mb: i64,
    guaranteed_mb: i64,
    max_mb: i64,
    pending_tasks: i64,
    /// `None` where cores are not divided.
    guaranteed_vcores: Option<i64>,
    max_vcores: Option<i64>,
    stopped: bool,
    /// The partitions other than the default one, whose size no scheduler's file gives.
    labels: Vec<LabelRow>,
}

#[derive(Serialize)]
struct LabelRow {
    label: Partition,
    /// As fractions of the partition, were it as large as the cluster.
    guaranteed: f32,
    max: f32,
}

#[derive(Serialize)]
struct FindingRow {
    file: Option<Text>,
    line: Option<usize>,
    message: Text,
    fix: Text,
}

impl From<&Finding> for FindingRow {
    fn from(finding: &Finding) -> Self {
        let Finding { place, message, fix } = finding.clone();
        Self { line: place.as_ref().map(|place| place.line), file: place.map(|place| place.file), message, fix }
    }
}

pub fn run(arguments: &Arguments, hadoop_conf: Option<&Path>, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    let from_environment = std::env::var_os("HADOOP_CONF_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let site = hadoop_conf.or(from_environment.as_deref());
    let loaded = match arguments.file.as_ref().or(arguments.scheduler_config.as_ref()) {
        Some(file) => scheduler_file::load(file, site),
        None => scheduler_file::from_site(site.context("name a scheduler's file, or its folder with --hadoop-conf")?),
    };
    let nodes = arguments.size.nodes.unwrap_or(NODES);
    let cluster = arguments.size.node() * nodes.unsigned_abs();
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
    let report = Report { loads: true, policy: Some(policy), queues, warnings, ..blank };
    if arguments.output == Format::Json {
        write_json(&report, out)?;
        return Ok(ExitCode::SUCCESS);
    }
    let site = site.map_or("YARN's defaults; --hadoop-conf gives yours".into(), |site| site.to_string_lossy());
    let assumed = if arguments.size == ClusterSize::default() { "; --nodes and --node-mb give yours" } else { "" };
    writeln!(out, "Policy   {policy}\nSite     {}", Text::from(&*site))?;
    writeln!(out, "Cluster  {}, {} in all{assumed}\n", counted(nodes, "node"), Resources::from(cluster))?;
    write_tree(&report, out)?;
    findings.iter().try_for_each(|finding| writeln!(out, "\nwarning: {finding}"))?;
    writeln!(out, "\nThese settings load, with {}.", counted(findings.len(), "warning"))?;
    Ok(ExitCode::SUCCESS)
}

impl QueueRow {
    /// Nothing runs, and no maximum means more than the cluster.
    fn new(path: &QueuePath, kind: QueueKind, guaranteed: Size, max: Size, cluster: Size) -> Self {
        let max = max.least(cluster);
        Self {
            path: path.clone(),
            kind,
            used_mb: 0,
            guaranteed_mb: guaranteed.memory_mb,
            max_mb: max.memory_mb,
            pending_tasks: 0,
            guaranteed_vcores: Some(guaranteed.vcores),
            max_vcores: Some(max.vcores),
            stopped: false,
            labels: Vec::new(),
        }
    }
}

fn capacity_rows(config: &capacity::config::Config, cluster: Size) -> Vec<QueueRow> {
    let counts_cores = config.calculator == crate::scheduler::policy::calculator::Calculator::Dominant;
    let row = |(queue, due): (&capacity::config::Queue, capacity::config::Entitlement)| {
        let kind = if queue.is_leaf() { QueueKind::Leaf } else { QueueKind::Parent };
        let row = QueueRow::new(&queue.path, kind, due.guaranteed, due.max, cluster);
        QueueRow {
            guaranteed_vcores: row.guaranteed_vcores.filter(|_| counts_cores),
            max_vcores: row.max_vcores.filter(|_| counts_cores),
            stopped: queue.state == capacity::config::State::Stopped,
            ..row
        }
    };
    let mut rows: Vec<_> =
        config.queues.iter().zip(config.entitlements(&Partition::default(), cluster)).map(row).collect();
    for label in config.queues.iter().take(1).flat_map(|root| root.shares.keys()).filter(|label| !label.is_default()) {
        for ((row, queue), due) in rows.iter_mut().zip(&config.queues).zip(config.entitlements(label, cluster)) {
            if queue.shares.contains_key(label) && queue.labels.include(label) {
                row.labels.push(LabelRow { label: label.clone(), guaranteed: due.share, max: due.max_share.min(1.0) });
            }
        }
    }
    rows
}

fn fair_rows(config: &fair::config::Config, cluster: Size) -> Vec<QueueRow> {
    let row = |(queue, share): (&fair::config::Queue, Size)| {
        let row = QueueRow::new(&queue.path, queue.kind, share, queue.max_in(cluster), cluster);
        let divides_cores = queue.parent.is_none_or(|parent| config.queues[parent].order == fair::config::Order::Drf);
        QueueRow { guaranteed_vcores: row.guaranteed_vcores.filter(|_| divides_cores), ..row }
    };
    config.queues.iter().zip(config.shares(cluster, |_| true)).map(row).collect()
}

fn write_tree(report: &Report, out: &mut dyn Write) -> std::io::Result<()> {
    let cores = |vcores: Option<i64>| vcores.map(count).unwrap_or_default();
    let cells = |row: &QueueRow| {
        let labels = row.labels.iter().map(|LabelRow { label, guaranteed, max }| {
            format!("{label}: {} to {}", percent((*guaranteed).into()), percent((*max).into()))
        });
        [
            format!("{}{}", "  ".repeat(row.path.depth()), Text::from(row.path.name())),
            memory(row.guaranteed_mb),
            cores(row.guaranteed_vcores),
            ratio(row.guaranteed_mb, report.memory_mb).map(percent).unwrap_or_default(),
            memory(row.max_mb),
            cores(row.max_vcores),
            row.stopped.then(|| "stopped".into()).into_iter().chain(labels).collect::<Vec<_>>().join(", "),
        ]
    };
    let titles = ["QUEUE", "GUARANTEE", "CORES", "SHARE", "MAXIMUM", "CORES", "NOTES"].map(String::from);
    let rows: Vec<_> = report.queues.iter().map(cells).collect();
    let widest = |column: usize| rows.iter().map(|cells| cells[column].width()).max().filter(|width| *width > 0);
    let shown: Vec<_> = (0..titles.len()).filter_map(|at| Some((at, widest(at)?.max(titles[at].len())))).collect();
    for cells in [&titles].into_iter().chain(&rows) {
        let padded = shown.iter().map(|&(column, width)| {
            let (cell, padding) = (&cells[column], " ".repeat(width - cells[column].width()));
            if column == 0 || column == titles.len() - 1 { format!("{cell}{padding}") } else { padding + cell }
        });
        writeln!(out, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
