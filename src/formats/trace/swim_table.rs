//! Reads the rows of a SWIM table, either as SWIM writes it or as a spreadsheet saves it, with titles and totals.

use std::sync::LazyLock;

use regex::Regex;

use super::{FORMATS, LineError, clipped};
use crate::model::units::count;
use crate::sim::scenario::limits;

/// The field separators to try, with SWIM's own first. The space stands for any run of whitespace.
const SEPARATORS: [u8; 5] = *b"\t;,| ";
/// The first job must be among this many lines at the top of the file.
const MAX_HEADER_LINES: usize = 50;
const FIELDS: usize = 6;
const MAX_BYTES: u64 = 1 << 60;

/// What spreadsheets call a row that sums up the others.
static SUMMARY_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|average|avg|mean|count|min|max)\W*$").ok()
});
/// A number with grouped digits, such as `1,234,567` or `1 234`.
static GROUPED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[1-9]\d{0,2}((,\d{3})+|([\s'’_]\d{3})+|(\.\d{3}){2,})$").ok());
/// A number with one dot, such as `1.000`, which could be either grouped digits or a decimal.
static AMBIGUOUS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^[1-9]\d{0,2}\.\d{3}$").ok());

/// One job of the table.
pub(super) struct SwimRow<'a> {
    pub name: &'a str,
    /// When the job was submitted, in seconds from the start of the trace.
    pub second: u64,
    /// The bytes of the job's input, shuffle and output.
    pub bytes: [u64; 3],
}

/// Totals of the jobs read so far, which are used to tell a summary row from one more job.
#[derive(Default)]
struct JobTotals {
    count: u64,
    seconds: u128,
    bytes: [u128; 3],
    /// The jobs' name without its digits, if that is the same for all of them, as it is for `job0` and `job1`.
    stem: Option<String>,
    /// Whether there has been a summary row since the last job.
    has_summary: bool,
    has_nameless_job: bool,
}

impl JobTotals {
    fn add(&mut self, row: &SwimRow) {
        self.stem = Some(stem(row.name)).filter(|stem| self.count == 0 || self.stem.as_ref() == Some(stem));
        self.count += 1;
        self.seconds += u128::from(row.second);
        self.bytes.iter_mut().zip(row.bytes).for_each(|(sum, bytes)| *sum += u128::from(bytes));
        self.has_summary = false;
        self.has_nameless_job |= row.name.is_empty();
    }

    /// Whether `cells` is a row that sums up these jobs. A job's bytes may equal the sums by chance, so something else
    /// must set the row apart as well.
    fn is_summary_row(&self, cells: &[String], is_last: bool) -> bool {
        let name = cells.first().map_or("", String::as_str);
        let is_sum = |at: usize, sum: u128| {
            cells.get(at).is_some_and(|cell| number(cell, "", u64::MAX).is_ok_and(|figure| u128::from(figure) == sum))
        };
        let has_sums = self.count > 1 && self.bytes != [0; 3] && (3..).zip(self.bytes).all(|(at, sum)| is_sum(at, sum));
        let has_different_name = self.stem.as_ref().is_some_and(|common| *common != stem(name));
        let has_summary_word = name.split(|c: char| !c.is_alphabetic()).any(|word| is_match(&SUMMARY_NAME, word));
        let sums_seconds_too = is_last && is_sum(1, self.seconds) && !name.contains(|c: char| c.is_ascii_digit());
        is_match(&SUMMARY_NAME, name)
            || (is_last && name.is_empty() && !self.has_nameless_job)
            || (has_different_name && self.has_summary)
            || (has_sums && (has_different_name || has_summary_word || sums_seconds_too))
    }
}

/// `name` without its digits.
fn stem(name: &str) -> String {
    name.replace(|c: char| c.is_ascii_digit(), "")
}

fn is_match(pattern: &LazyLock<Option<Regex>>, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

/// Passes each job to `on_job`, and returns a note for each line that was left out.
pub(super) fn read(
    text: &str,
    mut on_job: impl FnMut(SwimRow) -> Result<(), String>,
) -> Result<Vec<String>, LineError> {
    let lines = || text.lines().flat_map(|line| line.split('\r')).zip(1..).filter(|(line, _)| !is_blank(line));
    let has_job =
        |separator: &u8| lines().take(MAX_HEADER_LINES).any(|(line, _)| row(&cells(line, *separator)).is_ok());
    let has_fields = |separator: &u8| lines().take(MAX_HEADER_LINES).any(|(line, _)| is_data(&cells(line, *separator)));
    let separator = SEPARATORS.into_iter().find(has_job).or(SEPARATORS.into_iter().find(has_fields));
    let Some(separator) = separator else {
        let (first, line) = lines().next().unwrap_or(("", 1));
        return Err(LineError { line, problem: too_few_fields(cells(first, b'\t').len().min(FIELDS - 1)) });
    };

    let mut notes = Vec::new();
    let mut jobs = JobTotals::default();
    let first_job = lines().map(|(text, _)| cells(text, separator)).find(|cells| is_data(cells));
    let first_name = first_job.and_then(|cells| cells.into_iter().next()).unwrap_or_default();
    let mut rest = lines().peekable();
    while let Some((text, line)) = rest.next() {
        let cells = cells(text, separator);
        let name = cells.first().map_or("", String::as_str);
        if jobs.count == 0 && !is_data(&cells) && !begins_like_job(text, &first_name) {
            if words(text).skip(1).filter(|word| is_numeric(word)).count() > 1 {
                notes.push(format!("Line {line}, `{}`, looks like a title, and is left out.", clipped(name)));
            }
        } else if jobs.count > 0 && jobs.is_summary_row(&cells, rest.peek().is_none()) {
            notes.push(format!("Line {line}, `{}`, sums up the jobs above it, and is left out.", clipped(name)));
            jobs.has_summary = true;
        } else {
            let row = row(&cells).map_err(|problem| LineError { line, problem })?;
            jobs.add(&row);
            on_job(row).map_err(|problem| LineError { line, problem })?;
        }
    }
    notes.truncate(MAX_HEADER_LINES);
    Ok(notes)
}

/// Whether the first word of `line` is `job_name` with another number. Such a line is a malformed job, not a title.
fn begins_like_job(line: &str, job_name: &str) -> bool {
    let word = words(line).next().unwrap_or_default();
    let word_stem = stem(word);
    !word_stem.is_empty() && word_stem != word && word_stem == stem(job_name)
}

/// The parts of a line, whatever separates them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || ";,|".contains(c)).filter(|word| !word.is_empty())
}

fn is_numeric(cell: &str) -> bool {
    cell.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
}

/// Whether `line` is a comment or an empty row. A spreadsheet saves an empty row as a line of separators.
fn is_blank(line: &str) -> bool {
    line.trim_start().starts_with('#') || line.chars().all(|c| c.is_whitespace() || ";,|\"".contains(c))
}

/// Whether a line is meant as a job, though perhaps a malformed one, and is not a title or a heading.
fn is_data(cells: &[String]) -> bool {
    cells.iter().skip(1).filter(|cell| is_numeric(cell)).count() >= 3
}

/// Splits `line` into cells, and ignores any after those that a job needs.
fn cells(line: &str, separator: u8) -> Vec<String> {
    let unquote = |cell: &str| cell.trim().trim_matches('"').trim().to_owned();
    if separator == b' ' {
        return line.split_whitespace().take(FIELDS).map(unquote).collect();
    }
    if !line.contains('"') {
        return line.split(char::from(separator)).take(FIELDS).map(unquote).collect();
    }
    let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(line.as_bytes());
    let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
    record.iter().take(FIELDS).map(unquote).collect()
}

fn too_few_fields(found: usize) -> String {
    format!(
        "a SWIM line has at least {FIELDS} fields (job, second, gap, and bytes of input, shuffle and output), but this \
         line has {found}; {FORMATS}"
    )
}

fn row(cells: &[String]) -> Result<SwimRow<'_>, String> {
    let [name, second, gap, input, shuffle, output] = cells else { return Err(too_few_fields(cells.len())) };
    let second = number(second, "2, the second of submission", limits::TIME_OF_JOBS.as_secs())?;
    number(gap, "3, the seconds since the last job", limits::TIME_OF_JOBS.as_secs())?;
    let bytes = [
        number(input, "4, the bytes of input", MAX_BYTES)?,
        number(shuffle, "5, the bytes shuffled", MAX_BYTES)?,
        number(output, "6, the bytes of output", MAX_BYTES)?,
    ];
    Ok(SwimRow { name, second, bytes })
}

/// Parses a whole number up to `max`, in any form that a spreadsheet may save it. `field` is what an error calls it.
fn number(cell: &str, field: &str, max: u64) -> Result<u64, String> {
    let as_saved = || match cell {
        _ if is_match(&AMBIGUOUS, cell) => None,
        _ if is_match(&GROUPED, cell) => cell.replace(|c: char| !c.is_ascii_digit(), "").parse().ok(),
        // A spreadsheet writes a large number as 7.55E+12, or as 7,55E+12.
        _ => {
            let number = cell.replace(',', ".").parse::<f64>().ok();
            number.filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64)
        }
    };
    cell.parse().ok().or_else(as_saved).filter(|number| *number <= max).ok_or_else(|| {
        format!(
            "field {field}, must be a whole number from 0 to {}, in plain digits, not `{}`",
            count(max as i64),
            clipped(cell)
        )
    })
}
