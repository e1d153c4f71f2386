//! A run of blocks, in files or in memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::RecordingError;
use super::block::{Block, FIRST_LINE, Head, Kind, Opening};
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
    /// One for each file that was cut, or is still being written.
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

enum Place {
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

/// The whole blocks of one file.
pub(super) struct Contents {
    pub name: Text,
    pub start: Time,
    pub end: Time,
    pub ending: Ending,
    blocks: Vec<(Head, Place)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Closed,
    /// After a whole block, but not the one that a recorder ends with.
    Open,
    /// In bytes that are no whole block.
    Torn,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self, RecordingError> {
        let unreadable = |cause| RecordingError::Unreadable { path: path.to_owned(), cause };
        let file = Arc::new(open_regular(path).map_err(unreadable)?);
        let mut input = BufReader::with_capacity(1 << 16, &*file);
        match Opening::read(&mut input).map_err(unreadable)? {
            Opening::Version(1) => {}
            Opening::Version(version) => return Err(RecordingError::Newer { path: path.to_owned(), version }),
            Opening::Cut => return Err(RecordingError::Empty(path.to_owned())),
            Opening::Foreign => return Err(RecordingError::NotARecording(path.to_owned())),
        }
        let (mut blocks, mut offset) = (Vec::new(), input.stream_position().map_err(unreadable)?);
        while let Some((block, length)) = Block::read(&mut input).map_err(unreadable)? {
            blocks.push((block.head, Place::File { file: Arc::clone(&file), offset, length }));
            offset += length as u64;
        }
        let (Some((Head { kind: Kind::State(name), until: start, .. }, _)), Some((last, _))) =
            (blocks.first(), blocks.last())
        else {
            return Err(RecordingError::Empty(path.to_owned()));
        };
        let ending = match last.kind {
            _ if input.stream_position().map_err(unreadable)? > offset => Ending::Torn,
            Kind::End => Ending::Closed,
            _ => Ending::Open,
        };
        Ok(Self { name: name.clone(), start: *start, end: last.until, ending, blocks })
    }
}

/// Opening a pipe could wait for ever, and one cannot seek in it.
fn open_regular(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn is_recording(path: &Path) -> bool {
    let opening = open_regular(path).and_then(|file| Opening::read(&mut BufReader::new(file)));
    matches!(opening, Ok(Opening::Version(_)))
}

impl Tape {
    pub fn blank(name: Text) -> Self {
        Self { name, ..Self::default() }
    }

    /// The files of one cluster, in any order, each up to its last whole block.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, RecordingError> {
        let files = paths.iter().map(|path| Ok((path.as_ref(), Contents::read(path.as_ref())?)));
        let mut files = files.collect::<Result<Vec<_>, _>>()?;
        files.sort_by_key(|(_, contents)| (contents.start, contents.end));
        let mut tape = Self::default();
        for (path, Contents { name, start, end, ending, blocks }) in files {
            if !tape.is_empty() && name != tape.name {
                return Err(RecordingError::OtherCluster { path: path.to_owned(), found: name, wanted: tape.name });
            }
            if !tape.is_empty() && start < tape.timeline.end {
                return Err(RecordingError::Overlap(path.to_owned()));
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

    pub(super) fn push(&mut self, block: Block) -> io::Result<()> {
        let bytes = block.to_bytes()?;
        self.add(block.head, Place::Memory(bytes.into()));
        Ok(())
    }

    fn add(&mut self, head: Head, place: Place) {
        let timeline = &mut self.timeline;
        if self.slots.is_empty() {
            (timeline.start, timeline.end) = (head.until, head.until);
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
