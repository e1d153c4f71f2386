//! What `simulate` and `demo` run: a scenario or a workload, under some settings, on a cluster of some size.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::lint::ClusterSize;
use crate::formats::scheduler::{self, Loaded};
use crate::formats::trace::observed::{self, Policy};
use crate::inputs::scenario;
use crate::inputs::scheduler_file;
use crate::inputs::workload::{self, Workload};
use crate::model::text::Text;
use crate::recording::is_recording;
use crate::scheduler::policy::{Settings, fifo, priority};
use crate::sim::resize::Resize;
use crate::sim::scenario::Scenario;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A built-in scenario's name, or a TOML file
    pub scenario: Option<String>,
    /// A workload in place of a scenario: SLS JSON, a SWIM table, or a recording (repeat it for each rotated file)
    #[arg(long, value_name = "FILE", conflicts_with = "scenario")]
    pub trace: Vec<PathBuf>,
    /// A Capacity or Fair scheduler's file, or `fifo` or `priority` [default: that of --hadoop-conf, the recording or
    /// the scenario, else fifo]
    #[arg(long, value_name = "FILE", value_parser = Choice::parse)]
    pub scheduler_config: Option<Choice>,
    #[command(flatten)]
    pub size: ClusterSize,
}

/// Where a run's settings come from.
#[derive(Clone, PartialEq)]
pub enum Choice {
    File(PathBuf),
    Fifo,
    Priority,
    /// The workload's own.
    Recorded,
}

impl Choice {
    /// A word wins over a file of that name, which `./name` still reaches.
    pub fn parse(word: &str) -> Result<Self, std::convert::Infallible> {
        Ok(match word.to_ascii_lowercase().as_str() {
            "fifo" => Self::Fifo,
            "priority" => Self::Priority,
            "recorded" => Self::Recorded,
            _ => Self::File(word.into()),
        })
    }
}

impl From<ClusterSize> for Resize {
    fn from(ClusterSize { nodes, node_mb, node_vcores }: ClusterSize) -> Self {
        Self { nodes: nodes.map(|nodes| nodes as usize), node_mb, node_vcores }
    }
}

pub struct Stage<'a> {
    pub workload: Workload,
    /// The folder that holds `yarn-site.xml`.
    site: Option<&'a Path>,
    /// No work was named, so the default scenario's only stands in for some.
    is_stand_in: bool,
}

/// One thing to run.
pub struct Setup {
    pub scenario: Scenario,
    /// Where its settings came from, unless from the scenario.
    pub origin: Option<Text>,
    pub notes: Vec<Text>,
}

impl Arguments {
    pub fn open<'a>(&self, site: Option<&'a Path>) -> anyhow::Result<Stage<'a>> {
        let workload = match self.trace.split_first() {
            Some((first, more)) => workload::open(first, more)?,
            None => scenario::open(self.scenario.as_deref())?.into(),
        };
        workload.warnings.iter().for_each(|warning| super::warn(warning));
        Ok(Stage { workload, site, is_stand_in: self.scenario.is_none() && self.trace.is_empty() })
    }
}

impl Stage<'_> {
    pub fn set_up(&self, choice: Option<&Choice>, size: Resize) -> anyhow::Result<Setup> {
        let mut scenario = self.workload.scenario.clone().resized(size);
        ensure!(
            !scenario.nodes.is_empty() || scenario.jobs.is_empty(),
            "{} names no node; say how many there are with --nodes",
            scenario.name
        );
        let Some(Chosen { loaded, origin, mut notes }) = self.settings(choice)? else {
            return Ok(Setup { scenario, origin: None, notes: Vec::new() });
        };
        scenario.heartbeat = loaded.heartbeat.unwrap_or(scenario.heartbeat);
        let mut scenario = scenario.under(loaded.settings);
        if self.is_stand_in && scenario.deal_to_leaves() {
            notes.push("The work is made up, and dealt out to these queues in turn; --trace gives your own.".into());
        }
        Ok(Setup { scenario, origin, notes })
    }

    /// `None` keeps the scenario's.
    fn settings(&self, choice: Option<&Choice>) -> anyhow::Result<Option<Chosen>> {
        Ok(Some(match (choice, self.site, self.workload.settings.as_ref()) {
            (Some(Choice::Fifo), ..) => Chosen::plain(Settings::Fifo(fifo::Settings::default())),
            (Some(Choice::Priority), ..) => Chosen::plain(Settings::Priority(priority::Settings::default())),
            (Some(Choice::File(path)), ..) if is_recording(path) => {
                Chosen::recorded(&workload::open(path, &[])?.settings.context("the recording has changed")?)?
            }
            (Some(Choice::File(path)), None, Some(recorded)) => {
                Chosen::read(scheduler_file::load_over(path, &recorded.site)?, path)
            }
            (Some(Choice::File(path)), site, _) => Chosen::read(scheduler_file::load(path, site)?, path),
            (None, Some(site), _) => Chosen::read(scheduler_file::from_site(site)?, site),
            (Some(Choice::Recorded) | None, _, Some(recorded)) => Chosen::recorded(recorded)?,
            (Some(Choice::Recorded), _, None) => {
                bail!("`recorded` needs a recording as --trace; name a scheduler's file")
            }
            (None, None, None) => return Ok(None),
        }))
    }
}

/// Settings, with where they came from and what they leave open.
struct Chosen {
    loaded: Loaded,
    origin: Option<Text>,
    notes: Vec<Text>,
}

impl Chosen {
    fn plain(settings: Settings) -> Self {
        Self { loaded: settings.into(), origin: None, notes: Vec::new() }
    }

    fn read(loaded: Loaded, from: &Path) -> Self {
        let warnings = loaded.warnings.iter().map(|warning| warning.to_string().replace("\n  ", "; ").into());
        let notes = loaded.notes.iter().cloned().chain(warnings).collect();
        Self { loaded, origin: Some((*from.to_string_lossy()).into()), notes }
    }

    fn recorded(recorded: &observed::Settings) -> anyhow::Result<Self> {
        let loaded = match &recorded.policy {
            Policy::File(text) => scheduler::from_text(text, &recorded.site).context(
                "the recording's settings cannot be rebuilt, so name the scheduler's own file in their place",
            )?,
            Policy::Named(name) if name.raw() == "priority" => Settings::Priority(priority::Settings::default()).into(),
            Policy::Named(_) => Settings::Fifo(fifo::Settings::default()).into(),
        };
        Ok(Self { loaded, origin: Some("as recorded".into()), notes: recorded.notes.clone() })
    }
}
