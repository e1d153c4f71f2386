//! Finds the blocks of one file that can be read. Damage costs only the stretch up to the next whole state.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::RecordingError;
use super::block::{Block, FIRST_LINE, Head, Kind, Opening, STATE_MARK, STATE_MARK_OFFSET};
use super::tape::Place;
use crate::model::text::Text;
use crate::model::time::Time;

const SEARCH_BYTES: usize = 1 << 16;
/// What only looks like a block can claim any length. Such reading stops at this many times the file's size.
const MOST_WASTED_READINGS: u64 = 8;

/// The usable blocks of one file. The first is a whole state.
pub(super) struct Contents {
    pub name: Text,
    pub start: Time,
    pub end: Time,
    pub ending: Ending,
    pub damage: Vec<Damage>,
    pub blocks: Vec<(Head, Place)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Closed,
    /// After a whole block, but not the one that a recorder ends with.
    Open,
    /// In bytes that are no whole block.
    Torn,
}

/// A stretch that cannot be read, with a whole state after it.
pub(super) struct Damage {
    /// `None` at the start of the file.
    pub from: Option<Time>,
    pub to: Time,
}

/// Reads one file from end to end.
struct Scan<'a> {
    file: &'a File,
    input: BufReader<&'a File>,
    /// Of the next block.
    offset: u64,
    spare_bytes: u64,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self, RecordingError> {
        let unreadable = |cause| RecordingError::Unreadable { path: path.to_owned(), cause };
        let file = Arc::new(open_regular(path).map_err(unreadable)?);
        let opening = Opening::read(&mut &*file).map_err(unreadable)?;
        match opening {
            Opening::Version(1) | Opening::Damaged => {}
            Opening::Version(version) => return Err(RecordingError::Newer { path: path.to_owned(), version }),
            Opening::Cut => return Err(RecordingError::Empty(path.to_owned())),
            Opening::Foreign => return Err(RecordingError::NotARecording(path.to_owned())),
        }
        Self::scan(&file).map_err(unreadable)?.ok_or_else(|| match opening {
            Opening::Damaged => RecordingError::NotARecording(path.to_owned()),
            _ => RecordingError::Empty(path.to_owned()),
        })
    }

    fn scan(file: &Arc<File>) -> io::Result<Option<Self>> {
        let length = file.metadata()?.len();
        let mut scan = Scan {
            file,
            input: BufReader::with_capacity(SEARCH_BYTES, file),
            offset: 0,
            spare_bytes: length.max(SEARCH_BYTES as u64).saturating_mul(MOST_WASTED_READINGS),
        };
        scan.go_to(FIRST_LINE.len() as u64)?;
        let mut blocks = Vec::<(Head, Place)>::new();
        let mut damage = Vec::new();
        let is_torn = loop {
            let last = blocks.last().map(|(head, _)| head.until);
            let (block, bytes) = match Block::read(&mut scan.input)? {
                Some((block, bytes)) if last.is_some() || matches!(block.head.kind, Kind::State(_)) => (block, bytes),
                _ if scan.offset >= length => break false,
                _ => {
                    let Some((state, bytes)) = scan.next_state()? else { break true };
                    damage.push(Damage { from: last, to: state.head.until });
                    (state, bytes)
                }
            };
            blocks.push((block.head, Place::File { file: Arc::clone(file), offset: scan.offset, length: bytes }));
            scan.offset += bytes as u64;
        };
        let (Some((Head { kind: Kind::State(name), until: start, .. }, _)), Some((last, _))) =
            (blocks.first(), blocks.last())
        else {
            return Ok(None);
        };
        let ending = match last.kind {
            _ if is_torn => Ending::Torn,
            Kind::End => Ending::Closed,
            _ => Ending::Open,
        };
        Ok(Some(Self { name: name.clone(), start: *start, end: last.until, ending, damage, blocks }))
    }
}

impl Scan<'_> {
    fn go_to(&mut self, offset: u64) -> io::Result<()> {
        self.offset = offset;
        self.input.seek(SeekFrom::Start(offset)).map(drop)
    }

    /// The first whole state that begins after `offset`, which is left at its start.
    fn next_state(&mut self) -> io::Result<Option<(Block, usize)>> {
        while let Some(mark) = self.find_mark(self.offset + STATE_MARK_OFFSET + 1)? {
            self.go_to(mark - STATE_MARK_OFFSET)?;
            let mut limited = (&mut self.input).take(self.spare_bytes);
            let found = Block::read(&mut limited)?;
            if found.as_ref().is_some_and(|(block, _)| matches!(block.head.kind, Kind::State(_))) {
                return Ok(found);
            }
            self.spare_bytes = limited.limit().saturating_sub(SEARCH_BYTES as u64 / MOST_WASTED_READINGS);
            if self.spare_bytes == 0 {
                break;
            }
        }
        Ok(None)
    }

    fn find_mark(&self, mut from: u64) -> io::Result<Option<u64>> {
        let mut window = vec![0; SEARCH_BYTES];
        loop {
            let read @ 1.. = self.file.read_at(&mut window, from)?.saturating_sub(STATE_MARK.len() - 1) else {
                return Ok(None);
            };
            match window.windows(STATE_MARK.len()).take(read).position(|bytes| bytes == STATE_MARK) {
                Some(at) => return Ok(Some(from + at as u64)),
                None => from += read as u64,
            }
        }
    }
}

/// Opening a pipe could wait for ever, and one cannot seek in it.
fn open_regular(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn is_recording(path: &Path) -> bool {
    let opening = open_regular(path).and_then(|mut file| Opening::read(&mut file));
    matches!(opening, Ok(Opening::Version(_) | Opening::Damaged))
}
