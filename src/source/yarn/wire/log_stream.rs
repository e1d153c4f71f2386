//! Strips the headers and footers from a whole log while it arrives.
//!
//! Each copy of the file comes as a header that gives its length, that many bytes, and a footer. The bytes are counted
//! and never searched, so a log may hold anything.

use super::logs::{LogStorage, find};

const HEADER_START: &[u8] = b"Container: ";
const HEADER_END: &[u8] = b"\nLogContents:\n";
const FOOTER_START: &[u8] = b"End of LogType:";
/// How a history service answers, with status 200, for a log that it does not have.
pub const NO_SUCH_LOG: &[u8] = b"Can not find logs for container";
/// No footer with the header after it is longer than this.
const LONGEST_FRAMING: usize = 16 << 10;

/// Takes a reply piece by piece, and gives back the bytes of the log in it.
pub struct LogUnwrapper {
    storage: LogStorage,
    stage: UnwrapStage,
    /// What has arrived, and has not been recognised yet.
    held: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum UnwrapStage {
    Start,
    /// This many bytes of the log are still to come.
    Content(u64),
    /// One copy has ended, and another may follow.
    Between,
    /// The reply has no header, as before Hadoop 2.9, so all of it is the log.
    Bare,
    Done,
}

impl LogUnwrapper {
    pub fn new(storage: LogStorage) -> Self {
        Self { storage, stage: UnwrapStage::Start, held: Vec::new() }
    }

    /// Takes the next piece of the reply, and returns the part of the log that it completes.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(piece);
        let mut log = Vec::new();
        loop {
            self.stage = match self.stage {
                UnwrapStage::Start | UnwrapStage::Between => match self.take_header() {
                    Some(next) => next,
                    None => return log,
                },
                // A node sends older, aggregated copies after its own, and those are not part of the file.
                UnwrapStage::Content(0) if self.storage == LogStorage::NodeDisk => UnwrapStage::Done,
                UnwrapStage::Content(0) => UnwrapStage::Between,
                UnwrapStage::Content(_) if self.held.is_empty() => return log,
                UnwrapStage::Content(left) => {
                    let taken = self.held.len().min(left.try_into().unwrap_or(usize::MAX));
                    log.extend(self.held.drain(..taken));
                    UnwrapStage::Content(left - taken as u64)
                }
                UnwrapStage::Bare => return std::mem::take(&mut self.held),
                UnwrapStage::Done => {
                    self.held.clear();
                    return log;
                }
            };
        }
    }

    /// Takes a header from what is held, and returns the stage that follows. `None` if more has to arrive first.
    fn take_header(&mut self) -> Option<UnwrapStage> {
        let may_be_framing = |start: &&[u8]| self.held.iter().zip(*start).all(|(a, b)| a == b);
        let is_first = self.stage == UnwrapStage::Start;
        if is_first && ![HEADER_START, FOOTER_START, NO_SUCH_LOG].iter().any(may_be_framing) {
            return Some(UnwrapStage::Bare);
        }
        let Some(end) = find(&self.held, HEADER_END) else {
            return (self.held.len() > LONGEST_FRAMING).then_some(if is_first {
                UnwrapStage::Bare
            } else {
                UnwrapStage::Done
            });
        };
        let header: Vec<_> = self.held.drain(..end + HEADER_END.len()).collect();
        let header = String::from_utf8_lossy(&header);
        let length = header.lines().rev().find_map(|line| line.strip_prefix("LogLength:")?.trim().parse().ok());
        Some(UnwrapStage::Content(length.unwrap_or(0)))
    }

    /// Ends the reply. Returns the last bytes of the log, or why the log is not whole.
    pub fn finish(self) -> Result<Vec<u8>, String> {
        match self.stage {
            UnwrapStage::Content(left) => Err(format!("the server stopped {left} bytes before its end")),
            UnwrapStage::Start if self.held.starts_with(NO_SUCH_LOG) => Err("the server no longer has it".into()),
            // Before Hadoop 3.2 an empty file has only a footer.
            UnwrapStage::Start if !self.held.starts_with(FOOTER_START) => Ok(self.held),
            _ => Ok(Vec::new()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy(text: &str) -> String {
        format!("Container: c on w1\nLogLength:{}\nLogContents:\n{text}\nEnd of LogType:stderr\n****\n\n", text.len())
    }

    fn unwrapped(reply: &str, storage: LogStorage, piece_size: usize) -> Result<String, String> {
        let mut unwrapper = LogUnwrapper::new(storage);
        let mut log: Vec<u8> = reply.as_bytes().chunks(piece_size).flat_map(|piece| unwrapper.push(piece)).collect();
        log.extend(unwrapper.finish()?);
        Ok(String::from_utf8(log).unwrap())
    }

    #[test]
    fn the_log_is_the_same_however_the_reply_is_cut_into_pieces() {
        let tricky = copy("inner");
        for size in 1..120 {
            let read = |reply: &str, storage| unwrapped(reply, storage, size);
            assert_eq!(read(&copy(&tricky), LogStorage::Aggregated).unwrap(), tricky);
            assert_eq!(read(&(copy("a") + &copy("") + &copy("b")), LogStorage::Aggregated).unwrap(), "ab");
            assert_eq!(read(&(copy("live") + &copy("older")), LogStorage::NodeDisk).unwrap(), "live");
            assert_eq!(read("Contents with no header", LogStorage::NodeDisk).unwrap(), "Contents with no header");
            assert_eq!(read("End of LogType:stdout\n***\n\n", LogStorage::NodeDisk).unwrap(), "");
            assert!(
                read(&copy("cut short")[..48], LogStorage::Aggregated).unwrap_err().contains("bytes before its end")
            );
            assert!(read("Can not find logs for container:c", LogStorage::Aggregated).is_err());
        }
    }
}
