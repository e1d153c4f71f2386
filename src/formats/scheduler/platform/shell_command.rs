//! Reads a shell command that creates a cluster, as it appears in a script or is exported by a cloud's console.

use crate::formats::json_yaml::{self, Element, ElementContent};
use crate::formats::scheduler::config_format::content_lines;
use crate::formats::scheduler::finding::{ConfigFinding, InvalidConfig};
use crate::formats::xml::LineIndex;

/// Whether a word of `text` is this flag, with or without its value.
pub fn has_flag(text: &str, flag: &str) -> bool {
    content_lines(text).flat_map(|(_, row)| row.split_whitespace()).any(|word| word.split('=').next() == Some(flag))
}

/// Splits a command into words, as a shell would.
pub fn words(text: &str, lines: &LineIndex) -> Result<Vec<String>, InvalidConfig> {
    let unpaired = || {
        ConfigFinding::new(Some(lines.at(0)), "the quotes in this command do not pair up", "add the missing quote")
            .into()
    };
    shlex::split(&text.replace("\r\n", "\n")).ok_or_else(unpaired)
}

/// The value of each use of `flag`, written as either `--flag value` or `--flag=value`.
pub fn values<'a>(words: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(at, word)| match word.strip_prefix(flag)? {
        "" => words.get(at + 1).map(String::as_str),
        joined => joined.strip_prefix('='),
    })
}

pub fn is_emr(text: &str) -> bool {
    has_flag(text, "--configurations")
}

/// Collects the JSON arguments of an `aws emr create-cluster` command in a list. Each is given the line of its flag.
pub fn emr_document(text: &str, lines: &LineIndex) -> Result<Element, InvalidConfig> {
    let words = words(text, lines)?;
    let mut parts = Vec::new();
    for flag in ["--configurations", "--instance-groups", "--instance-fleets"] {
        let location = lines.at(text.find(flag).unwrap_or_default());
        // Instance groups may be in the AWS CLI's shorthand syntax, which cannot hold settings.
        for value in values(&words, flag).filter(|value| flag == "--configurations" || value.starts_with('[')) {
            let invalid_json = |error| {
                ConfigFinding::new(
                    Some(location.clone()),
                    format!("after {flag}, {error}"),
                    "put the JSON itself after the flag, or give the file that holds the JSON",
                )
            };
            let mut part = json_yaml::parse_json(value).map_err(invalid_json)?;
            part.set_line(location.line);
            parts.push(part);
        }
    }
    Ok(Element { line: 1, content: ElementContent::List(parts) })
}
