//! Lists the folder that a ResourceManager serves at `/logs/`, and reads parts of the files in it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use regex::Regex;
use url::Url;

use crate::formats::logs::{self, LogZone};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::source::yarn::access::{RequestError, RestRequest, Trust};
use crate::source::yarn::api::YarnApi;

/// How much of a file is read to find the time at one place in it.
const PROBE_BYTES: u64 = 32 << 10;

/// Matches the file name at the end of a link. The rest of the listing differs between releases.
static LINK: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"(?i)href="(?:[^"]*/)?([\w.\-]+)""#).ok());

/// The log folder of one ResourceManager. A standby serves its own.
pub struct ManagerLogFolder<'a> {
    pub api: &'a YarnApi,
    pub root: Url,
    pub trust: Trust,
}

/// A file in the folder, as it was when its end was read.
#[derive(Clone)]
pub struct ServedFile {
    pub name: Text,
    pub length: u64,
    /// The time of the file's last entry, as the file gives it.
    pub last_entry: DateTime,
    /// When the file was last written to, by the server's clock.
    modified: Option<Time>,
}

/// Some bytes of a file.
struct FilePart {
    bytes: Vec<u8>,
    file_length: u64,
    modified: Option<Time>,
}

impl ManagerLogFolder<'_> {
    /// The ResourceManager's own logs that can be read in parts. The folder also has other daemons' logs.
    pub async fn names(&self) -> Result<BTreeSet<Text>, RequestError> {
        let request = RestRequest { is_folder: true, accept: "*/*", ..RestRequest::get(&["logs"]) };
        let reply = match self.api.managers.transport.exchange(&self.root, self.trust, &request).await {
            Err(RequestError::NotYarn { server, .. }) => {
                return Err(RequestError::Impossible(format!("{server} does not serve /logs/").into()));
            }
            Err(RequestError::Gone(_)) => return Err(RequestError::Impossible("it is not served at /logs/".into())),
            result => result?,
        };
        let page = String::from_utf8_lossy(&reply.body);
        let names =
            LINK.iter().flat_map(|link| link.captures_iter(&page)).filter_map(|link| Some(link.get(1)?.as_str()));
        let is_own = |name: &&str| name.to_lowercase().contains("resourcemanager") || name.starts_with("rm-audit");
        Ok(names
            .filter(is_own)
            .filter(|name| name.contains(".log") && !name.ends_with(".gz"))
            .map(Text::from)
            .collect())
    }

    /// Reads the last `bytes` of a file. Returns `None` if they have no entry.
    pub async fn end_of(&self, name: &Text, bytes: u64) -> Result<Option<(ServedFile, Vec<u8>)>, RequestError> {
        let Some(FilePart { bytes, file_length, modified }) =
            self.part(name, format!("bytes=-{bytes}"), bytes, &|_| {}).await?
        else {
            return Ok(None);
        };
        let last_entry = logs::local_times(&String::from_utf8_lossy(&bytes)).next_back();
        Ok(last_entry
            .map(|last_entry| (ServedFile { name: name.clone(), length: file_length, last_entry, modified }, bytes)))
    }

    pub async fn describe(&self, name: &Text) -> Result<Option<ServedFile>, RequestError> {
        Ok(self.end_of(name, PROBE_BYTES).await?.map(|(file, _)| file))
    }

    /// Reads `range`, which must not be empty or reach past the file's end: servers answer that with the whole file.
    pub async fn read(
        &self,
        file: &ServedFile,
        range: Range<u64>,
        received: &(dyn Fn(u64) + Sync),
    ) -> Result<Vec<u8>, RequestError> {
        let part = self
            .part(&file.name, format!("bytes={}-{}", range.start, range.end - 1), range.end - range.start, received)
            .await?;
        let rotated =
            || RequestError::Impossible(format!("{} was rotated while it was being read; try again", file.name).into());
        Ok(part.filter(|part| part.file_length >= file.length).ok_or_else(rotated)?.bytes)
    }

    /// The time of the first entry at or after `offset`, if one begins soon after it.
    pub async fn time_at(&self, file: &ServedFile, offset: u64) -> Result<Option<DateTime>, RequestError> {
        let bytes = self.read(file, offset..(offset + PROBE_BYTES).min(file.length), &|_| {}).await?;
        Ok(logs::local_times(&String::from_utf8_lossy(&bytes)).next())
    }

    /// Returns `None` unless the server answers with a part, as for a file that is empty.
    async fn part(
        &self,
        name: &Text,
        range: String,
        most_bytes: u64,
        received: &(dyn Fn(u64) + Sync),
    ) -> Result<Option<FilePart>, RequestError> {
        let request = RestRequest { range: Some(range), accept: "*/*", ..RestRequest::get(&["logs", name.raw()]) };
        let mut reply = match self.api.managers.transport.open(&self.root, self.trust, &request).await {
            Err(RequestError::Failed { status: 416, .. }) => return Ok(None),
            result => result?,
        };
        let Some((_, file_length)) = reply.range() else { return Ok(None) };
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < most_bytes
            && let Some(chunk) = reply.next().await?
        {
            received(chunk.len() as u64);
            bytes.extend(chunk);
        }
        Ok(Some(FilePart { bytes, file_length, modified: reply.last_modified() }))
    }

    /// The zone that turns the times in `file` into times on our own clock. The last entry was written when the file was
    /// last modified, which gives the zone's offset.
    pub fn zone_of(&self, file: &ServedFile) -> LogZone {
        let offset = || {
            let as_utc = Offset::UTC.to_timestamp(file.last_entry).ok()?.as_millisecond();
            let seconds = logs::round_offset(as_utc.checked_sub(file.modified?.0)? / 1000);
            let lead_seconds = self.api.clock().offset_ms().unwrap_or(0) / 1000;
            Offset::from_seconds(seconds.checked_add(lead_seconds)?.try_into().ok()?).ok()
        };
        LogZone::Assumed(offset().map_or_else(TimeZone::system, TimeZone::fixed))
    }
}
