//! The bytes of a recording: a line that gives the version, then blocks that each carry a checksum.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::marks::Mark;
use super::timeline::Gap;
use crate::formats::item_budget::ItemBudget;
use crate::model::text::Text;
use crate::model::time::Time;

pub const FIRST_LINE: &[u8] = b"schedtop recording 1\n";
const MAGIC: &str = "schedtop recording ";
/// How the head of a whole state begins, after the byte that counts its fields.
pub const STATE_MARK: &[u8] = b"\xa4kind\x81\xa5state";
/// How far into its block that lies.
pub const STATE_MARK_OFFSET: u64 = 13;
/// The most that one block may hold, packed or unpacked, and that a state may together with its changes.
pub const LARGEST_BYTES: u32 = 128 << 20;
/// The model nests a few levels deep. Anything far deeper would only use up the stack.
const DEEPEST: usize = 32;

/// What can be known of a block without unpacking it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub kind: Kind,
    /// The recording is complete up to this time.
    pub until: Time,
    /// Of the body, once unpacked.
    pub size: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The whole state of the cluster with this name. Reading can start here.
    State(Text),
    /// What changed since the block before, whose compressed stream it continues.
    Changes,
    /// The recorder stopped on purpose. It has no body.
    End,
}

pub struct Block {
    pub head: Head,
    pub body: Vec<u8>,
}

/// What a file begins with.
#[derive(Debug, PartialEq)]
pub enum Opening {
    Version(u32),
    /// As much of the first line as there is, is right.
    Cut,
    /// The first line, but for a byte or two.
    Damaged,
    Foreign,
}

impl Opening {
    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut start = Vec::new();
        input.take(32).read_to_end(&mut start)?;
        let line = start.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let version =
            String::from_utf8_lossy(line).strip_prefix(MAGIC).and_then(|rest| rest.strip_suffix('\n')?.parse().ok());
        let right_bytes = start.iter().zip(FIRST_LINE).filter(|(found, wanted)| found == wanted).count();
        Ok(match version {
            Some(version @ 1..) => Self::Version(version),
            _ if FIRST_LINE.starts_with(&start) => Self::Cut,
            _ if right_bytes + 2 >= FIRST_LINE.len() => Self::Damaged,
            _ => Self::Foreign,
        })
    }
}

impl Block {
    pub fn end(until: Time) -> Self {
        Self { head: Head { kind: Kind::End, until, size: 0, marks: Vec::new(), gaps: Vec::new() }, body: Vec::new() }
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let head = encode(&self.head)?;
        let numbers = [length(&head)?, length(&self.body)?, checksum(&head, &self.body)];
        Ok([numbers.map(u32::to_le_bytes).as_flattened(), &head, &self.body].concat())
    }

    /// The next block and its length in bytes; `None` unless a whole and undamaged one comes next.
    pub fn read(input: &mut impl Read) -> io::Result<Option<(Self, usize)>> {
        let mut take = |bytes: u32| {
            let mut part = Vec::new();
            // It grows with what is there, and not with what a damaged length claims.
            input.take(if bytes > LARGEST_BYTES { 0 } else { bytes.into() }).read_to_end(&mut part)?;
            io::Result::Ok((part.len() == bytes as usize).then_some(part))
        };
        let numbers = take(12)?.unwrap_or_default();
        let &[head, body, sum] = numbers.as_chunks().0 else { return Ok(None) };
        match (take(u32::from_le_bytes(head))?, take(u32::from_le_bytes(body))?) {
            (Some(head), Some(body)) if !head.is_empty() && checksum(&head, &body) == u32::from_le_bytes(sum) => {
                let length = numbers.len() + head.len() + body.len();
                Ok(Some((Self { head: decode(&head, &mut ItemBudget::default())?, body }, length)))
            }
            _ => Ok(None),
        }
    }
}

fn checksum(head: &[u8], body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(head);
    hasher.update(body);
    hasher.finalize()
}

pub fn length(bytes: &[u8]) -> io::Result<u32> {
    let length = u32::try_from(bytes.len()).ok().filter(|length| *length <= LARGEST_BYTES);
    length.ok_or_else(too_large)
}

pub fn too_large() -> io::Error {
    io::Error::other(format!("a block passes the limit of {} MiB", LARGEST_BYTES >> 20))
}

/// With the names of fields, so that the model can grow without a new version.
pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(io::Error::other)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8], budget: &mut ItemBudget) -> io::Result<T> {
    let reader = || {
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        reader.set_max_depth(DEEPEST);
        reader
    };
    budget.spend_on(&mut reader()).and_then(|()| T::deserialize(&mut reader())).map_err(io::Error::other)
}
