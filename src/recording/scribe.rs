//! Turns deltas into blocks.

use std::io::{self, Write};
use std::time::Duration;

use zstd::stream::write::Encoder;

use super::Entry;
use super::block::{self, Block, Head, Kind};
use super::marks::{self, Mark};
use super::timeline::{Gap, GapKind};
use crate::model::interest::Interest;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::Status;
use crate::model::text::Text;
use crate::model::time::Time;

/// A draft is written this often, even an empty one, so a longer silence is a gap.
pub const BEAT: Duration = Duration::from_secs(1);
const SHORTEST_GAP: Duration = Duration::from_secs(4);
/// The whole state is written again after this many unpacked bytes of changes, which bounds the work of a seek,
const RESTATE_AFTER_BYTES: usize = 10 << 20;
/// and after this long, since only what lies before a whole state can be dropped.
const RESTATE_AFTER: Duration = Duration::from_mins(5);

/// What has arrived since the last block.
pub struct Draft {
    cluster: Text,
    entries: Vec<Entry>,
    marks: Vec<Mark>,
}

impl Draft {
    pub fn new(cluster: Text) -> Self {
        Self { cluster, entries: Vec::new(), marks: Vec::new() }
    }

    /// Call it before `deltas` are applied to `before`.
    pub fn note(&mut self, at: Time, deltas: &[Delta], before: &Snapshot) {
        let deltas = fit_to_keep(deltas.iter().cloned(), &self.cluster);
        self.marks.extend(marks::of(before, &deltas, at));
        self.entries.push(Entry { at, deltas });
    }

    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.cluster.clone()))
    }
}

/// A log may hold a secret, and what was done to other clusters is no part of this one's story.
fn fit_to_keep(deltas: impl IntoIterator<Item = Delta>, cluster: &Text) -> Vec<Delta> {
    let keep = |delta| match delta {
        Delta::Log(..) | Delta::Forget(Interest::Log(_)) => None,
        Delta::Deeds(mut change) => {
            let foreign = change.upserted.extract_if(.., |deed| deed.cluster != *cluster);
            change.removed.extend(foreign.map(|deed| deed.serial));
            Some(Delta::Deeds(change))
        }
        other => Some(other),
    };
    deltas.into_iter().filter_map(keep).collect()
}

/// Its value is the level of compression.
#[derive(Clone, Copy)]
pub enum Effort {
    /// For the console, where time and memory count for more.
    Light = 1,
    Thorough = 9,
}

pub struct Scribe {
    effort: Effort,
    stream: Option<Stream>,
    /// Of the last block. Nothing is dated earlier, even if the clock is set back.
    until: Time,
}

/// One whole state and the changes after it, compressed together.
struct Stream {
    encoder: Encoder<'static, Vec<u8>>,
    began: Time,
    changed_bytes: usize,
}

impl Scribe {
    /// It dates nothing before `earliest`.
    pub fn new(effort: Effort, earliest: Time) -> Self {
        Self { effort, stream: None, until: earliest }
    }

    /// The blocks that bring a tape up to `now`, when the cluster is as `after` has it.
    pub fn write(&mut self, draft: Draft, now: Time, after: &Snapshot) -> io::Result<Vec<Block>> {
        let Draft { cluster, mut entries, mut marks } = draft;
        // After a failure the stream is of no use, and the next block starts another.
        let Some(mut stream) = self.stream.take() else { return Ok(vec![self.restate(cluster, now, after)?]) };
        let from = self.until;
        marks.iter_mut().for_each(|mark| mark.at = mark.at.max(from));
        let mut gaps = Vec::new();
        for at in entries.iter_mut().map(|entry| &mut entry.at).chain([&mut now.clone()]) {
            *at = self.until.max(*at);
            if at.since(self.until) >= SHORTEST_GAP {
                gaps.push(Gap { from: self.until, to: *at, kind: GapKind::Unrecorded });
            }
            self.until = *at;
        }
        let is_failing = |interest| matches!(after.status(interest), Status::Stale { .. });
        if gaps.is_empty() && Interest::VITAL.iter().any(is_failing) {
            gaps.push(Gap { from, to: self.until, kind: GapKind::Unanswered });
        }
        let (size, body) = stream.pack(&entries)?;
        stream.changed_bytes += size as usize;
        let mut blocks = vec![Block { head: Head { kind: Kind::Changes, until: self.until, size, marks, gaps }, body }];
        if stream.changed_bytes < RESTATE_AFTER_BYTES && self.until.since(stream.began) < RESTATE_AFTER {
            self.stream = Some(stream);
        } else {
            drop(stream);
            blocks.push(self.restate(cluster, now, after)?);
        }
        Ok(blocks)
    }

    /// A block that needs none before it.
    pub fn restate(&mut self, cluster: Text, now: Time, snapshot: &Snapshot) -> io::Result<Block> {
        self.until = self.until.max(now);
        let encoder = Encoder::new(Vec::new(), self.effort as i32)?;
        let mut stream = Stream { encoder, began: self.until, changed_bytes: 0 };
        let (size, body) =
            stream.pack(&[Entry { at: self.until, deltas: fit_to_keep(snapshot.restate(), &cluster) }])?;
        self.stream = Some(stream);
        let head = Head { kind: Kind::State(cluster), until: self.until, size, marks: Vec::new(), gaps: Vec::new() };
        Ok(Block { head, body })
    }

    /// For when a draft has been dropped: the next block is a whole state.
    pub fn start_afresh(&mut self) {
        self.stream = None;
    }

    pub fn end(&self) -> Block {
        Block::end(self.until)
    }
}

impl Stream {
    /// The size of `entries`, and all that a reader needs of the stream in order to have them.
    fn pack(&mut self, entries: &[Entry]) -> io::Result<(u32, Vec<u8>)> {
        let bytes = block::encode(&entries)?;
        let size = block::length(&bytes)?;
        self.encoder.write_all(&bytes)?;
        self.encoder.flush()?;
        Ok((size, std::mem::take(self.encoder.get_mut())))
    }
}
