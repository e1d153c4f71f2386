//! Reads Dataproc's `prefix:key=value` properties: one on each line, as the list that `--properties` takes, or inside a
//! whole `gcloud` command.

use std::sync::LazyLock;

use regex::Regex;

use super::{HadoopFile, PlatformExport, SettingOrigin, SettingScope, shell_command};
use crate::formats::scheduler::config_format::content_lines;
use crate::formats::scheduler::finding::{ConfigFinding, InvalidConfig};
use crate::formats::xml::LineIndex;

const FLAG: &str = "--properties";

/// Matches `prefix:key=` at the start of a property. A Java properties file escapes the colon.
static PROPERTY_START: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\s*([A-Za-z][\w-]*)\\?:([^\s=,:]+)(\s*)=").ok());

/// Whether `text` looks like Dataproc properties.
pub fn is_prefixed(text: &str) -> bool {
    let mut unquoted = content_lines(text).map(|(_, row)| row.trim_start().trim_start_matches(['\'', '"']));
    shell_command::has_flag(text, FLAG) || unquoted.any(|row| row.starts_with('^') || is_property(row))
}

fn is_property(text: &str) -> bool {
    PROPERTY_START.as_ref().is_some_and(|start| start.is_match(text))
}

pub fn read(text: &str, lines: &LineIndex) -> Result<PlatformExport, InvalidConfig> {
    let mut reader = DataprocReader { text, lines, offset: 0, export: PlatformExport::default() };
    let start = content_lines(text).next().map_or("", |(offset, _)| text[offset..].trim());
    if shell_command::has_flag(text, FLAG) {
        shell_command::values(&shell_command::words(text, lines)?, FLAG).try_for_each(|list| reader.list(list))?;
    } else if start.starts_with(['\'', '"']) {
        shell_command::words(text, lines)?.iter().try_for_each(|list| reader.list(list))?;
    } else if start.starts_with('^') {
        reader.list(start)?;
    } else {
        for (offset, row) in content_lines(text) {
            reader.offset = offset;
            reader.list(row)?;
        }
    }
    Ok(reader.export)
}

/// Collects YARN's settings from lists of Dataproc properties.
struct DataprocReader<'a> {
    text: &'a str,
    lines: &'a LineIndex,
    /// The offset in `text` of the last property that was read.
    offset: usize,
    export: PlatformExport,
}

impl DataprocReader<'_> {
    /// Reads one list of properties. `^#^` at the start of a list makes `#` its delimiter, in place of the comma.
    fn list(&mut self, list: &str) -> Result<(), InvalidConfig> {
        let custom_delimiter =
            list.strip_prefix('^').and_then(|rest| rest.split_once('^')).filter(|(delimiter, _)| !delimiter.is_empty());
        if let Some((delimiter, rest)) = custom_delimiter {
            let items = rest.split(delimiter).map(|item| item.trim_matches(['\n', '\r', '\\']));
            for item in items.filter(|item| !item.trim().is_empty()) {
                self.property(item)?;
            }
            return Ok(());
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
                self.export.warnings = vec![ConfigFinding::new(Some(self.lines.at(self.offset)), message, fix)];
            }
        }
        Ok(())
    }

    /// Reads one property. Returns the file that it is for, if that is one of YARN's.
    fn property(&mut self, item: &str) -> Result<Option<HadoopFile>, InvalidConfig> {
        let Some(start) = PROPERTY_START.as_ref().and_then(|start| start.captures(item)) else {
            let fix = "write it as capacity-scheduler:KEY=VALUE, or yarn:KEY=VALUE";
            return Err(ConfigFinding::new(
                Some(self.lines.at(self.offset)),
                "a property here is not prefix:key=value",
                fix,
            )
            .into());
        };
        let Some(file) = HadoopFile::named(&start[1]) else { return Ok(None) };
        self.offset += self.text[self.offset..].find(start[0].trim_start()).unwrap_or_default();
        let line = self.lines.at(self.offset).line;
        // A leading space matters in an ACL, so it is removed only if there is also a space before the `=`.
        let value = if start[3].is_empty() { &item[start[0].len()..] } else { item[start[0].len()..].trim_start() };
        let value = if value.trim().is_empty() { value } else { value.trim_end() };
        self.export.overlay_line.get_or_insert(line);
        self.export.add(SettingOrigin { file, scope: SettingScope::Cluster }, &start[2], value, line);
        Ok(Some(file))
    }
}
