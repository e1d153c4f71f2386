//! What the fuzzer in `fuzz/` calls. Each takes any bytes, and must neither panic nor hang. Nothing here is stable.

use std::path::Path;
use std::sync::LazyLock;

use clap::ValueEnum;
use jiff::tz::TimeZone;

use crate::formats::hadoop_xml::Properties;
use crate::formats::scheduler::{self, Surroundings};
use crate::listing::Query;
use crate::listing::export::Format;
use crate::listing::filter::Filter;
use crate::listing::topics::TopicKind;
use crate::model::snapshot::Snapshot;
use crate::model::time::{Clock, Time};
use crate::recording::{Entry, Tape};
use crate::scheduler::admission::Submission;
use crate::scheduler::policy::Settings;
use crate::scheduler::state::size::Size;
use crate::sim::scenario::Scenario;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/recording-v1.rec");
/// Of the sample recording: enough to hold every kind of row.
const ENTRIES_USED: usize = 4;

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| entries(Path::new(SAMPLE)));
static SNAPSHOT: LazyLock<(Snapshot, Time)> = LazyLock::new(|| play(ENTRIES.clone()));

/// The filter language, against the rows of a recording.
pub fn filter(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (snapshot, now) = &*SNAPSHOT;
    for kind in [TopicKind::Apps, TopicKind::Nodes] {
        if let Ok(filter) = Filter::parse(&text, &kind.columns()) {
            Query { filter, ..Query::all(kind.whole()) }.run(snapshot, *now);
        }
    }
}

/// A scheduler's file in any form, which is also whatever it includes.
pub fn settings(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let resolve = |_: &str| Ok(text.to_string());
    let surroundings = Surroundings { site: Properties::default(), resolve: &resolve, environment: &|_| None };
    let Ok(mut loaded) = scheduler::read("file", &text, surroundings) else { return };
    loaded.review(Size::new(327_680, 160));
    let app = Submission { user: "ann".into(), groups: vec!["a".into()], queue: "a.x".into(), ..Submission::default() };
    match &mut loaded.settings {
        Settings::Capacity(config) => drop(config.place(&app)),
        Settings::Fair(config) => drop((config.shares(Size::new(327_680, 160), |_| true), config.place(&app))),
        Settings::Priority(_) | Settings::Fifo(_) => {}
    }
}

/// An SLS or a SWIM trace.
pub fn trace(input: &[u8]) {
    drop(crate::formats::trace::read("file", &String::from_utf8_lossy(input)));
}

/// A scenario's TOML.
pub fn scenario(input: &[u8]) {
    drop(Scenario::parse("file", &String::from_utf8_lossy(input), |text, site| {
        scheduler::from_text(text, site).map(|loaded| loaded.settings).map_err(|refused| refused.to_string())
    }));
}

/// A recording as a file.
pub fn recording(input: &[u8]) {
    if let Ok(file) = tempfile::NamedTempFile::new()
        && std::fs::write(&file, input).is_ok()
    {
        entries(file.path());
    }
}

/// What a recording's checksums and compression shield. Each three bytes are an offset in the sample's entries, and a
/// byte to put there.
pub fn recorded_entries(edits: &[u8]) {
    static ENCODED: LazyLock<Vec<u8>> = LazyLock::new(|| rmp_serde::to_vec_named(&*ENTRIES).unwrap_or_default());
    let mut bytes = ENCODED.clone();
    for &[low, high, byte] in edits.as_chunks().0 {
        bytes[usize::from(u16::from_le_bytes([low, high])) % ENCODED.len()] = byte;
    }
    let Ok(entries) = rmp_serde::from_slice(&bytes) else { return };
    let (snapshot, now) = play(entries);
    for kind in TopicKind::value_variants() {
        let listing = Query::all(kind.whole()).run(&snapshot, now);
        drop(listing.export(Format::Wide, &Clock { now, zone: TimeZone::UTC }, &mut Vec::new()));
    }
}

fn entries(path: &Path) -> Vec<Entry> {
    Tape::open(&[path]).map(|tape| tape.entries().flatten().take(ENTRIES_USED).collect()).unwrap_or_default()
}

fn play(entries: Vec<Entry>) -> (Snapshot, Time) {
    let mut snapshot = Snapshot::default();
    let now = entries.last().map_or(Time(0), |entry| entry.at);
    entries.into_iter().flat_map(|entry| entry.deltas).for_each(|delta| snapshot.apply(delta));
    (snapshot, now)
}
