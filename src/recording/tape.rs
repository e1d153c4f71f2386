//! A run of blocks, in files or in memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::RecordingError;
use super::block::{Block, FIRST_LINE, Head, Kind};
use super::contents::{Contents, Damage, Ending};
use super::cursor::Cursor;
use super::timeline::{Gap, GapKind, Timeline, date_and_time};
use crate::model::text::Text;
use crate::model::time::Time;

/// It begins with a whole state, unless it is empty.
#[derive(Default)]
pub struct Tape {
    /// The cluster's.
    pub name: Text,
    pub timeline: Timeline,
    /// One for each stretch that is damaged, and for each file that was cut or is still being written.
    pub warnings: Vec<String>,
    pub(super) slots: VecDeque<Slot>,
    /// Where the last seek ended, from which the next is cheap.
    pub(super) cursor: Option<Cursor>,
    bytes_in_memory: usize,
}

pub(super) struct Slot {
    pub until: Time,
    pub is_state: bool,
    place: Place,
}

pub(super) enum Place {
    Memory(Box<[u8]>),
    File { file: Arc<File>, offset: u64, length: usize },
}

impl Slot {
    fn bytes(&self) -> io::Result<Vec<u8>> {
        match &self.place {
            Place::Memory(bytes) => Ok(bytes.to_vec()),
            Place::File { file, offset, length } => {
                let mut bytes = vec![0; *length];
                file.read_exact_at(&mut bytes, *offset).map(|()| bytes)
            }
        }
    }

    pub fn load(&self) -> io::Result<Block> {
        let block = Block::read(&mut self.bytes()?.as_slice())?;
        block.map(|(block, _)| block).ok_or_else(|| io::Error::other("the file has changed since it was opened"))
    }

    fn bytes_in_memory(&self) -> usize {
        if let Place::Memory(bytes) = &self.place { bytes.len() } else { 0 }
    }
}

impl Tape {
    pub fn blank(name: Text) -> Self {
        Self { name, ..Self::default() }
    }

    /// The files of one cluster, in any order. One with nothing whole in it is passed over, if another has something.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, RecordingError> {
        let mut files = Vec::new();
        let mut empty = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            match Contents::read(path) {
                Err(error @ RecordingError::Empty(_)) => empty.push(error),
                result => files.push((path, result?)),
            }
        }
        if let Some(error) = empty.pop_if(|_| files.is_empty()) {
            return Err(error);
        }
        files.sort_by_key(|(_, contents)| (contents.start, contents.end));
        let mut tape = Self { warnings: empty.iter().map(ToString::to_string).collect(), ..Self::default() };
        for (path, Contents { name, start, end, ending, damage, blocks }) in files {
            if !tape.is_empty() && name != tape.name {
                return Err(RecordingError::OtherCluster { path: path.to_owned(), found: name, wanted: tape.name });
            }
            if !tape.is_empty() && start < tape.timeline.end {
                return Err(RecordingError::Overlap(path.to_owned()));
            }
            for Damage { from, to } in damage {
                let shown = |time| date_and_time(time, &TimeZone::system());
                let from = from.map_or("its start".into(), shown);
                tape.warnings.push(format!(
                    "{} is damaged, and has nothing from {from} to {}",
                    path.display(),
                    shown(to)
                ));
            }
            if ending != Ending::Closed {
                tape.warnings.push(format!(
                    "{} is cut short, damaged or still being written; reading up to its last whole entry, at {}",
                    path.display(),
                    date_and_time(end, &TimeZone::system())
                ));
            }
            blocks.into_iter().for_each(|(head, place)| tape.add(head, place));
        }
        Ok(tape)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Makes the next seek start from a whole state, as the first one does.
    #[cfg(feature = "bench")]
    pub fn forget_position(&mut self) {
        self.cursor = None;
    }

    pub(super) fn push(&mut self, block: Block) -> io::Result<()> {
        let bytes = block.to_bytes()?;
        self.add(block.head, Place::Memory(bytes.into()));
        Ok(())
    }

    fn add(&mut self, head: Head, place: Place) {
        let timeline = &mut self.timeline;
        if self.slots.is_empty() {
            timeline.start = head.until;
            timeline.end = head.until;
        }
        let until = head.until.max(timeline.end);
        let slot = Slot { until, is_state: matches!(head.kind, Kind::State(_)), place };
        match head.kind {
            Kind::End => return,
            Kind::Changes => {}
            Kind::State(name) => self.name = name,
        }
        if slot.is_state && until > timeline.end {
            timeline.add_gap(Gap { from: timeline.end, to: until, kind: GapKind::Unrecorded });
        }
        head.gaps.into_iter().for_each(|gap| timeline.add_gap(gap));
        timeline.marks.extend(head.marks);
        timeline.end = until;
        self.bytes_in_memory += slot.bytes_in_memory();
        self.slots.push_back(slot);
    }

    /// Drops what is not needed in order to show `earliest`, and then the oldest of what passes `most_bytes`.
    pub(super) fn trim(&mut self, earliest: Time, most_bytes: usize) {
        while let Some((count, next)) = self.slots.iter().enumerate().skip(1).find(|(_, slot)| slot.is_state)
            && (next.until <= earliest || self.bytes_in_memory > most_bytes)
        {
            self.timeline.forget_before(next.until);
            self.bytes_in_memory -= self.slots.drain(..count).map(|slot| slot.bytes_in_memory()).sum::<usize>();
            self.cursor = None;
        }
    }

    /// As a file of its own would hold it.
    pub(super) fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(FIRST_LINE)?;
        self.slots.iter().try_for_each(|slot| out.write_all(&slot.bytes()?))?;
        out.write_all(&Block::end(self.timeline.end).to_bytes()?)
    }
}
