//! Reads a tape: from end to end, or up to one moment.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::mpsc;
use std::thread;

use zstd::stream::read::Decoder;

use super::block::{self, LARGEST_BYTES};
use super::moment::Moment;
use super::tape::{Slot, Tape};
use super::{Entry, RecordingError};
use crate::formats::item_budget::ItemBudget;
use crate::model::snapshot::Snapshot;
use crate::model::time::Time;

/// Fewer are not worth a thread.
const BLOCKS_IN_A_LEAP: usize = 8;

/// Unpacks blocks that are given in order, from a whole state on.
#[derive(Default)]
struct Unpacker(Option<Stream>);

/// One whole state and its changes. All of them may end up in one snapshot, so they share the limits.
struct Stream {
    decoder: Decoder<'static, VecDeque<u8>>,
    bytes_left: u32,
    items: ItemBudget,
}

impl Unpacker {
    fn unpack(&mut self, slot: &Slot) -> io::Result<Vec<Entry>> {
        let block = slot.load()?;
        let stream = match &mut self.0 {
            Some(stream) if !slot.is_state => stream,
            other => {
                let decoder = Decoder::with_buffer(VecDeque::new())?;
                other.insert(Stream { decoder, bytes_left: LARGEST_BYTES, items: ItemBudget::default() })
            }
        };
        stream.bytes_left = stream.bytes_left.checked_sub(block.head.size).ok_or_else(block::too_large)?;
        stream.decoder.get_mut().extend(block.body);
        let mut bytes = Vec::with_capacity(block.head.size as usize);
        (&mut stream.decoder).take(block.head.size.into()).read_to_end(&mut bytes)?;
        block::decode(&bytes, &mut stream.items)
    }
}

#[derive(Default)]
pub(super) struct Cursor {
    unpacker: Unpacker,
    /// The slot to unpack next.
    next: usize,
    /// Unpacked, but later than `at`.
    ahead: VecDeque<Entry>,
    snapshot: Snapshot,
    at: Time,
}

impl Cursor {
    /// Takes a long run of blocks that all lie before `to`, unpacking the next while one is applied.
    fn leap(&mut self, slots: &VecDeque<Slot>, to: Time) -> io::Result<()> {
        let passed: Vec<_> = slots.iter().skip(self.next).take_while(|slot| slot.until <= to).collect();
        if passed.len() < BLOCKS_IN_A_LEAP {
            return Ok(());
        }
        let Self { unpacker, next, ahead, snapshot, .. } = self;
        let mut apply = |entry: Entry| entry.deltas.into_iter().for_each(|delta| snapshot.apply(delta));
        ahead.drain(..).for_each(&mut apply);
        let (sender, blocks) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(move || passed.into_iter().try_for_each(|slot| sender.send(unpacker.unpack(slot))).is_ok());
            for entries in blocks {
                entries?.into_iter().for_each(&mut apply);
                *next += 1;
            }
            Ok(())
        })
    }

    fn advance(&mut self, slots: &VecDeque<Slot>, to: Time) -> io::Result<()> {
        self.at = to;
        self.leap(slots, to)?;
        loop {
            while let Some(entry) = self.ahead.pop_front_if(|entry| entry.at <= to) {
                entry.deltas.into_iter().for_each(|delta| self.snapshot.apply(delta));
            }
            let is_needed = |slot: &&Slot| self.ahead.is_empty() && (!slot.is_state || slot.until <= to);
            let Some(slot) = slots.get(self.next).filter(is_needed) else { return Ok(()) };
            self.ahead = self.unpacker.unpack(slot)?.into();
            self.next += 1;
        }
    }
}

impl Tape {
    /// The cluster as it was known at `at`, or at the nearer end of the tape.
    pub fn moment(&mut self, at: Time) -> Result<Moment, RecordingError> {
        let at = at.min(self.timeline.end).max(self.timeline.start);
        let passed = self.slots.partition_point(|slot| slot.until <= at);
        let state = self.slots.range(..passed).rposition(|slot| slot.is_state).unwrap_or(0);
        let nearer = self.cursor.take().filter(|cursor| cursor.at <= at && cursor.next > state);
        let mut cursor = nearer.unwrap_or_else(|| Cursor { next: state, ..Cursor::default() });
        cursor.advance(&self.slots, at).map_err(RecordingError::Undecodable)?;
        let snapshot = self.cursor.insert(cursor).snapshot.clone();
        Ok(Moment::new(at, snapshot, self.timeline.unrecorded_at(at)))
    }

    /// Every entry, oldest first. Only the first, and the first after a recorder's restart, restate everything.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry, RecordingError>> {
        let mut unpacker = Unpacker::default();
        let mut reached = None;
        self.slots.iter().flat_map(move |slot| {
            let is_known = reached.replace(slot.until) == Some(slot.until) && slot.is_state;
            match unpacker.unpack(slot) {
                Ok(_) if is_known => Vec::new(),
                Ok(entries) => entries.into_iter().map(Ok).collect(),
                Err(cause) => vec![Err(RecordingError::Undecodable(cause))],
            }
        })
    }
}
