//! Prints a log: the exact bytes into a pipe or a file, and only printable text on a terminal.

use std::io::{self, IsTerminal, Write};

use crate::model::text::is_unprintable;

/// Prints a log as its chunks arrive. On a terminal it removes control characters, so that a task's output cannot
/// control the terminal.
pub struct LogPrinter<'a> {
    out: &'a mut dyn Write,
    /// On a terminal, the first bytes of a UTF-8 character that the next chunk will complete. `None` if the output is
    /// not a terminal.
    held_back: Option<Vec<u8>>,
}

impl<'a> LogPrinter<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, held_back: io::stdout().is_terminal().then(Vec::new) }
    }

    pub fn print(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.held_back {
            None => self.out.write_all(bytes)?,
            Some(held_back) => {
                held_back.extend_from_slice(bytes);
                let unfinished = held_back.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
                write_text(held_back.drain(..held_back.len() - unfinished).as_slice(), self.out)?;
            }
        }
        self.out.flush()
    }

    /// Prints any bytes that are still held back.
    pub fn finish(self) -> io::Result<()> {
        write_text(&self.held_back.unwrap_or_default(), self.out)
    }
}

fn write_text(bytes: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let text = String::from_utf8_lossy(bytes).replace(|c| is_unprintable(c) && c != '\n' && c != '\t', "");
    out.write_all(text.as_bytes())
}
