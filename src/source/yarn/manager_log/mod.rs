//! Reads the ResourceManagers' own logs over HTTP: a stretch around an earlier time, or the latest preemptions.

mod folder;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use self::folder::{ManagerLogFolder, ServedFile};
use super::access::{RequestError, Trust};
use super::api::YarnApi;
use crate::formats::logs::{self, LogChunk, LogReader, LogRotation, LogZone, ReadOptions, RebuiltHistory};
use crate::model::interest::Interest;
use crate::model::preemption::Preemption;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::source::{FetchProgress, FetchedLog, MOST_LOG_BYTES};

/// The search for a time in a file ends once it is known to within this many bytes.
const NEAR_ENOUGH: u64 = 256 << 10;
/// How much of the log's end is read to find the latest victims.
const VICTIMS_BYTES: u64 = 2 << 20;
/// The most files that are looked at in one folder, newest first. A stock ResourceManager keeps 21 of each log.
const MOST_FILES: usize = 100;

/// The rotated files of one log, oldest first. Offsets count through all of them, as if they were one file.
struct ServedLog<'a> {
    folder: &'a ManagerLogFolder<'a>,
    family: Text,
    files: Vec<ServedFile>,
    zone: LogZone,
}

/// Reads what the logs of all managers have around the time `at`.
pub async fn around(
    api: &YarnApi,
    at: Time,
    progress: &(dyn Fn(FetchProgress) + Send + Sync),
) -> Result<FetchedLog, RequestError> {
    let active = api.managers.active();
    let others = api.managers.configured().iter().filter(|address| **address != active.address);
    let roots = [(&active.address, active.trust)].into_iter().chain(others.map(|address| (address, Trust::Configured)));
    let folders: Vec<_> =
        roots.map(|(address, trust)| ManagerLogFolder { api, root: address.root.clone(), trust }).collect();
    let mut served = logs_in(&folders[0]).await?;
    let zone = served.first().map(|log| log.zone.clone());
    let zone = zone.ok_or_else(|| {
        RequestError::Impossible("/logs/ has no ResourceManager's log that can be read in parts".into())
    })?;
    for folder in &folders[1..] {
        // The manager that was active before may be down.
        served.extend(
            logs_in(folder)
                .await
                .inspect_err(|error| tracing::debug!("cannot read a standby's log: {error}"))
                .unwrap_or_default(),
        );
    }

    // A log that needs less than its share of the bytes leaves the rest to the larger ones.
    served.sort_by_key(ServedLog::length);
    let mut stretches = Vec::new();
    let mut bytes_left = MOST_LOG_BYTES;
    for (position, log) in served.iter().enumerate() {
        let stretch = log.stretch_around(at, bytes_left / (served.len() - position) as u64).await?;
        bytes_left -= stretch.end - stretch.start;
        stretches.push((log, stretch));
    }
    let done = AtomicU64::new(0);
    let total = MOST_LOG_BYTES - bytes_left;
    let received = |bytes| progress(FetchProgress { done: done.fetch_add(bytes, Ordering::Relaxed) + bytes, total });
    let mut chunks = Vec::new();
    let mut starts = Vec::new();
    let mut ends = Vec::new();
    for (log, stretch) in stretches {
        let chunk = log.read(stretch.clone(), &received).await?;
        let text = String::from_utf8_lossy(&chunk.bytes);
        let mut times = logs::local_times(&text).filter_map(|local| log.zone.resolve(local, None));
        starts.extend(times.next().filter(|_| stretch.start > 0));
        ends.extend(times.next_back().filter(|_| stretch.end < log.length()));
        drop(times);
        chunks.push(chunk);
    }
    // Outside the period that all the stretches cover, some of the lines would be missing.
    let period =
        starts.iter().copied().max().unwrap_or(Time(i64::MIN))..=ends.iter().copied().min().unwrap_or(Time(i64::MAX));
    let reader = parse(chunks, ReadOptions { zone, period }).await?;
    Ok(FetchedLog { reader, has_start: starts.is_empty(), has_end: ends.is_empty() })
}

/// The preemptions at the end of the active manager's log, oldest first.
pub async fn latest_preemptions(api: &YarnApi) -> Result<Vec<Preemption>, RequestError> {
    let active = api.managers.active();
    let folder = ManagerLogFolder { api, root: active.address.root.clone(), trust: active.trust };
    let mut chunks = Vec::new();
    let mut zone = None;
    for name in folder
        .names()
        .await?
        .iter()
        .filter(|name| name.raw().ends_with(".log") && !name.raw().contains("audit"))
        .take(2)
    {
        if let Some((file, bytes)) = folder.end_of(name, VICTIMS_BYTES).await? {
            zone = Some(folder.zone_of(&file));
            chunks.push(LogChunk {
                family: logs::family_of(name.raw()).into(),
                follows_gap: false,
                bytes: logs::whole_lines(&bytes).into(),
            });
        }
    }
    let zone = zone.ok_or_else(|| RequestError::Impossible("/logs/ has no ResourceManager's log".into()))?;
    let reader = parse(chunks, ReadOptions::whole_log(zone)).await?;
    let end = reader.periods().last().map(|period| *period.end()).unwrap_or_default();
    Ok(reader
        .snapshot(end, &[Interest::Preemptions].into())
        .preemptions
        .iter()
        .map(|entry| Preemption::clone(entry))
        .collect())
}

async fn parse(chunks: Vec<LogChunk>, options: ReadOptions) -> Result<LogReader, RequestError> {
    let reading = tokio::task::spawn_blocking(move || LogReader::of_chunks(options, &chunks));
    reading.await.map_err(|error| RequestError::Impossible(error.to_string().into()))
}

async fn logs_in<'a>(folder: &'a ManagerLogFolder<'a>) -> Result<Vec<ServedLog<'a>>, RequestError> {
    let mut families = BTreeMap::<Text, Vec<ServedFile>>::new();
    let mut names = Vec::from_iter(folder.names().await?);
    names.sort_by_key(|name| LogRotation::of(name.raw()));
    for name in names.iter().take(MOST_FILES) {
        let family = format!("{}/{}", folder.root.authority(), logs::family_of(name.raw()));
        families.entry(family.into()).or_default().extend(folder.describe(name).await?);
    }
    let log = |(family, mut files): (Text, Vec<ServedFile>)| {
        files.sort_by_key(|file| file.last_entry);
        Some(ServedLog { folder, family, zone: folder.zone_of(files.last()?), files })
    };
    Ok(families.into_iter().filter_map(log).collect())
}

impl ServedLog<'_> {
    fn length(&self) -> u64 {
        self.files.iter().map(|file| file.length).fold(0, u64::saturating_add)
    }

    /// The offset near which the entries reach the time `at`.
    async fn offset_of(&self, at: Time) -> Result<u64, RequestError> {
        let is_before = |local| self.zone.resolve(local, None) < Some(at);
        let earlier_files = self.files.iter().take_while(|file| is_before(file.last_entry));
        let base = earlier_files.clone().map(|file| file.length).fold(0, u64::saturating_add);
        let Some(file) = self.files.get(earlier_files.count()) else { return Ok(base) };
        let mut between = 0..file.length;
        while between.end - between.start > NEAR_ENOUGH {
            let middle = between.start.midpoint(between.end);
            let is_early = self.folder.time_at(file, middle).await?.is_none_or(is_before);
            between = if is_early { middle..between.end } else { between.start..middle };
        }
        Ok(base.saturating_add(between.end))
    }

    /// At most `bytes` of the log. Most of them lie before `at`, because they show what was running then.
    async fn stretch_around(&self, at: Time, bytes: u64) -> Result<Range<u64>, RequestError> {
        if self.length() <= bytes {
            return Ok(0..self.length());
        }
        let end = self.offset_of(at).await?.saturating_add(bytes / 4).clamp(bytes, self.length());
        Ok(end - bytes..end)
    }

    async fn read(&self, stretch: Range<u64>, received: &(dyn Fn(u64) + Sync)) -> Result<LogChunk, RequestError> {
        let mut bytes = Vec::new();
        let mut base = 0;
        for file in &self.files {
            let range = stretch.start.saturating_sub(base)..stretch.end.saturating_sub(base).min(file.length);
            if !range.is_empty() {
                bytes.extend(self.folder.read(file, range, received).await?);
            }
            base = base.saturating_add(file.length);
        }
        bytes.truncate(logs::whole_lines(&bytes).len());
        Ok(LogChunk { family: self.family.clone(), follows_gap: false, bytes })
    }
}
