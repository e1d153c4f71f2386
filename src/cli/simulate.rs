//! `schedtop simulate`.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use serde::Serialize;

use crate::model::event::{Event, Level};
use crate::model::text::Text;
use crate::sim::report::Run;
use crate::source::embedded;

#[derive(clap::Args)]
pub struct Arguments {
    /// A built-in scenario's name, or a TOML file [default: tour]
    scenario: Option<String>,
    /// Stop after this much virtual time [default: when nothing more can happen, or 10m for an
    /// endless scenario]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    until: Option<Duration>,
    /// Print one JSON line for each event, instead of the summary
    #[arg(long)]
    events: bool,
    /// How to print the summary
    #[arg(short, long, value_enum, ignore_case = true, default_value_t = Format::Table)]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

#[derive(Serialize)]
struct EventLine {
    time_ms: i64,
    level: &'static str,
    kind: Text,
    subject: Text,
    message: Text,
}

impl From<Event> for EventLine {
    fn from(Event { time, level, kind, subject, message, .. }: Event) -> Self {
        Self { time_ms: time.0, level: level.into(), kind, subject: subject.name(), message }
    }
}

pub fn run(arguments: &Arguments, _site: Option<&std::path::Path>, out: &mut dyn Write) -> anyhow::Result<()> {
    let run = Run::new(embedded::scenario(arguments.scenario.as_deref())?, arguments.until)?;
    let mut out = BufWriter::new(out);
    let report = run.finish(|world, record| {
        if arguments.events && record.level() > Level::Debug {
            let line = EventLine::from(record.to_event(world.state(), 0));
            writeln!(out, "{}", serde_json::to_string(&line)?)?;
        }
        io::Result::Ok(())
    })?;
    match arguments.output {
        _ if arguments.events => {}
        Format::Table => write!(out, "{report}")?,
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?,
    }
    Ok(out.flush()?)
}
