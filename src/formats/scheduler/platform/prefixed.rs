//! Dataproc's `prefix:key=value`: one to a line, as the list that `--properties` takes, or in a whole command.

use std::sync::LazyLock;

use regex::Regex;

use super::{Export, HadoopFile, Origin, Reach, command};
use crate::formats::scheduler::finding::{Finding, Refused};
use crate::formats::scheduler::forms::rows;
use crate::formats::xml::Lines;

const FLAG: &str = "--properties";

/// The start of a property. A file in Java's style escapes the colon.
static START: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^\s*([A-Za-z][\w-]*)\\?:([^\s=,:]+)(\s*)=").ok());

pub fn is_prefixed(text: &str) -> bool {
    let mut unquoted = rows(text).map(|(_, row)| row.trim_start().trim_start_matches(['\'', '"']));
    command::has_flag(text, FLAG) || unquoted.any(|row| row.starts_with('^') || is_property(row))
}

fn is_property(text: &str) -> bool {
    START.as_ref().is_some_and(|start| start.is_match(text))
}

pub fn read(text: &str, lines: &Lines) -> Result<Export, Refused> {
    let mut reader = Reader { text, lines, offset: 0, export: Export::default() };
    let start = rows(text).next().map_or("", |(offset, _)| text[offset..].trim());
    if command::has_flag(text, FLAG) {
        command::values(&command::words(text, lines)?, FLAG).try_for_each(|list| reader.list(list))?;
    } else if start.starts_with(['\'', '"']) {
        command::words(text, lines)?.iter().try_for_each(|list| reader.list(list))?;
    } else if start.starts_with('^') {
        reader.list(start)?;
    } else {
        for (offset, row) in rows(text) {
            reader.offset = offset;
            reader.list(row)?;
        }
    }
    Ok(reader.export)
}

struct Reader<'a> {
    text: &'a str,
    lines: &'a Lines,
    /// Of the last property that was read.
    offset: usize,
    export: Export,
}

impl Reader<'_> {
    /// `^#^` at the start of a list makes `#` its delimiter, in place of the comma.
    fn list(&mut self, list: &str) -> Result<(), Refused> {
        let chosen =
            list.strip_prefix('^').and_then(|rest| rest.split_once('^')).filter(|(delimiter, _)| !delimiter.is_empty());
        if let Some((delimiter, rest)) = chosen {
            let mut items = rest.split(delimiter).map(|item| item.trim_matches(['\n', '\r', '\\']));
            return items
                .try_for_each(|item| if item.trim().is_empty() { Ok(()) } else { self.property(item).map(drop) });
        }
        let list = list.trim_end_matches(',');
        let ends = list.match_indices(',').map(|(at, _)| at).filter(|at| is_property(&list[at + 1..]));
        let mut start = 0;
        for end in ends.chain([list.len()]) {
            let item = &list[start..end];
            start = end + 1;
            if self.property(item)?.is_some() && item.contains(',') && item.len() < list.len() {
                let message = "gcloud would split this list at the comma inside a value";
                let fix = "start the list with ^#^, and put # between its properties";
                self.export.warnings = vec![Finding::new(Some(self.lines.at(self.offset)), message, fix)];
            }
        }
        Ok(())
    }

    /// Returns the file that it is for, if that is one of YARN's.
    fn property(&mut self, item: &str) -> Result<Option<HadoopFile>, Refused> {
        let Some(start) = START.as_ref().and_then(|start| start.captures(item)) else {
            let fix = "write it as capacity-scheduler:KEY=VALUE, or yarn:KEY=VALUE";
            return Err(
                Finding::new(Some(self.lines.at(self.offset)), "a property here is not prefix:key=value", fix).into()
            );
        };
        let Some(file) = HadoopFile::named(&start[1]) else { return Ok(None) };
        self.offset += self.text[self.offset..].find(start[0].trim_start()).unwrap_or_default();
        let line = self.lines.at(self.offset).line;
        // A leading blank matters in an ACL, so it goes only with one before the `=`.
        let value = if start[3].is_empty() { &item[start[0].len()..] } else { item[start[0].len()..].trim_start() };
        let value = if value.trim().is_empty() { value } else { value.trim_end() };
        self.export.overlay.get_or_insert(line);
        self.export.add(Origin { file, reach: Reach::Cluster }, &start[2], value, line);
        Ok(Some(file))
    }
}
