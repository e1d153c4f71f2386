//! A shell command that makes a cluster, as a script keeps it or a cloud's console exports it.

use crate::formats::document::{self, Content, Element};
use crate::formats::scheduler::finding::{Finding, Refused};
use crate::formats::scheduler::forms::rows;
use crate::formats::xml::Lines;

/// Whether a word of `text` is this flag, with or without its value.
pub fn has_flag(text: &str, flag: &str) -> bool {
    rows(text).flat_map(|(_, row)| row.split_whitespace()).any(|word| word.split('=').next() == Some(flag))
}

pub fn words(text: &str, lines: &Lines) -> Result<Vec<String>, Refused> {
    let unpaired = || Finding::new(Some(lines.at(0)), "the quotes in this command do not pair up", "mend them").into();
    shlex::split(&text.replace("\r\n", "\n")).ok_or_else(unpaired)
}

/// What follows each use of `flag`.
pub fn values<'a>(words: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(at, word)| match word.strip_prefix(flag)? {
        "" => words.get(at + 1).map(String::as_str),
        joined => joined.strip_prefix('='),
    })
}

pub fn is_emr(text: &str) -> bool {
    has_flag(text, "--configurations")
}

/// The JSON in an `aws emr create-cluster` command, each part on the line of its flag.
pub fn emr_document(text: &str, lines: &Lines) -> Result<Element, Refused> {
    let words = words(text, lines)?;
    let mut parts = Vec::new();
    for flag in ["--configurations", "--instance-groups", "--instance-fleets"] {
        let place = lines.at(text.find(flag).unwrap_or_default());
        // Groups may be in the command line's shorthand, which has no room for settings.
        for value in values(&words, flag).filter(|value| flag == "--configurations" || value.starts_with('[')) {
            let fault = |error| {
                Finding::new(
                    Some(place.clone()),
                    format!("after {flag}, {error}"),
                    "write the JSON out there, or give the file that holds it",
                )
            };
            let mut part = document::parse_json(value).map_err(fault)?;
            part.move_to(place.line);
            parts.push(part);
        }
    }
    Ok(Element { line: 1, content: Content::List(parts) })
}
