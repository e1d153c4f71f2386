//! The rows of a SWIM table, as SWIM writes it or as a spreadsheet saves it again.

use std::sync::LazyLock;

use regex::Regex;

use super::{FORMATS, Flaw, clipped};
use crate::model::units::count;
use crate::sim::scenario::limits;

/// SWIM's own comes first. A space also stands for several.
const SEPARATORS: [u8; 5] = *b"\t;,| ";
/// The first job must be among this many lines.
const MOST_LINES_ABOVE: usize = 50;
const FIELDS: usize = 6;
const MOST_BYTES: u64 = 1 << 60;

/// What spreadsheets call a row that sums up the others.
static SUMMARY_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|average|avg|mean|count|min|max)\W*$").ok()
});
/// Such as `1,234,567` or `1 234`. With one dot, as in `1.000`, it could as well be a decimal.
static GROUPED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[1-9]\d{0,2}((,\d{3})+|([\s'’_]\d{3})+|(\.\d{3}){2,})$").ok());
static AMBIGUOUS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^[1-9]\d{0,2}\.\d{3}$").ok());

/// One job.
pub(super) struct Row<'a> {
    pub name: &'a str,
    pub second: u64,
    /// Of its input, its shuffle and its output.
    pub bytes: [u64; 3],
}

/// The jobs that have been read, as far as they tell a row that sums them up from one more job.
#[derive(Default)]
struct JobsAbove {
    count: u64,
    seconds: u128,
    bytes: [u128; 3],
    /// What every name is without its digits, if they are all alike, as `job0` and `job1` are.
    stem: Option<String>,
    /// A row that sums up has come since the last job.
    is_summed: bool,
}

impl JobsAbove {
    fn add(&mut self, row: &Row) {
        self.stem = Some(stem(row.name)).filter(|stem| self.count == 0 || self.stem.as_ref() == Some(stem));
        self.count += 1;
        self.seconds += u128::from(row.second);
        self.bytes.iter_mut().zip(row.bytes).for_each(|(sum, bytes)| *sum += u128::from(bytes));
        self.is_summed = false;
    }

    /// A job's bytes may equal the sums by chance, so something else must set the row apart as well.
    fn are_summed_by(&self, cells: &[String], is_last: bool) -> bool {
        let name = cells.first().map_or("", String::as_str);
        let is_sum = |at: usize, sum: u128| {
            cells.get(at).is_some_and(|cell| number(cell, "", u64::MAX).is_ok_and(|figure| u128::from(figure) == sum))
        };
        let has_sums = self.count > 1 && self.bytes != [0; 3] && (3..).zip(self.bytes).all(|(at, sum)| is_sum(at, sum));
        let is_named_apart = self.stem.as_ref().is_some_and(|usual| *usual != stem(name));
        let has_summary_word = name.split(|c: char| !c.is_alphabetic()).any(|word| is_match(&SUMMARY_NAME, word));
        let sums_seconds_too = is_last && is_sum(1, self.seconds) && !name.contains(|c: char| c.is_ascii_digit());
        is_match(&SUMMARY_NAME, name)
            || (is_last && name.is_empty())
            || (is_named_apart && self.is_summed)
            || (has_sums && (is_named_apart || has_summary_word || sums_seconds_too))
    }
}

fn stem(name: &str) -> String {
    name.replace(|c: char| c.is_ascii_digit(), "")
}

fn is_match(pattern: &LazyLock<Option<Regex>>, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

/// Gives each job to `take`, and returns a note on each line that was left out.
pub(super) fn read(text: &str, mut take: impl FnMut(Row) -> Result<(), String>) -> Result<Vec<String>, Flaw> {
    let lines = || text.lines().flat_map(|line| line.split('\r')).zip(1..).filter(|(line, _)| !is_blank(line));
    let has_job =
        |separator: &u8| lines().take(MOST_LINES_ABOVE).any(|(line, _)| row(&cells(line, *separator)).is_ok());
    let has_fields = |separator: &u8| lines().take(MOST_LINES_ABOVE).any(|(line, _)| is_data(&cells(line, *separator)));
    let separator = SEPARATORS.into_iter().find(has_job).or(SEPARATORS.into_iter().find(has_fields));
    let Some(separator) = separator else {
        let (first, line) = lines().next().unwrap_or(("", 1));
        return Err(Flaw { line, problem: too_few_fields(cells(first, b'\t').len().min(FIELDS - 1)) });
    };

    let mut notes = Vec::new();
    let mut jobs = JobsAbove::default();
    let first_job = lines().map(|(text, _)| cells(text, separator)).find(|cells| is_data(cells));
    let first_name = first_job.and_then(|cells| cells.into_iter().next()).unwrap_or_default();
    let mut rest = lines().peekable();
    while let Some((text, line)) = rest.next() {
        let cells = cells(text, separator);
        let name = cells.first().map_or("", String::as_str);
        if jobs.count == 0 && !is_data(&cells) && !begins_like_job(text, &first_name) {
            if words(text).skip(1).filter(|word| is_figure(word)).count() > 1 {
                notes.push(format!("Line {line}, `{}`, is taken for a title, and is left out.", clipped(name)));
            }
        } else if jobs.count > 0 && jobs.are_summed_by(&cells, rest.peek().is_none()) {
            notes.push(format!("Line {line}, `{}`, sums up the jobs above it, and is left out.", clipped(name)));
            jobs.is_summed = true;
        } else {
            let row = row(&cells).map_err(|problem| Flaw { line, problem })?;
            jobs.add(&row);
            take(row).map_err(|problem| Flaw { line, problem })?;
        }
    }
    notes.truncate(MOST_LINES_ABOVE);
    Ok(notes)
}

/// Whether its first word is `job_name` with another number. Then it is a faulty job, and no title.
fn begins_like_job(line: &str, job_name: &str) -> bool {
    let word = words(line).next().unwrap_or_default();
    let word_stem = stem(word);
    !word_stem.is_empty() && word_stem != word && word_stem == stem(job_name)
}

/// The parts of a line, whatever separates them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || ";,|".contains(c)).filter(|word| !word.is_empty())
}

fn is_figure(cell: &str) -> bool {
    cell.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
}

/// A spreadsheet saves an empty row as its separators.
fn is_blank(line: &str) -> bool {
    line.trim_start().starts_with('#') || line.chars().all(|c| c.is_whitespace() || ";,|\"".contains(c))
}

/// Whether the line is meant as a job, though perhaps a faulty one, and is no title or heading.
fn is_data(cells: &[String]) -> bool {
    cells.iter().skip(1).filter(|cell| is_figure(cell)).count() >= 3
}

/// Only as many as a job has.
fn cells(line: &str, separator: u8) -> Vec<String> {
    let tidy = |cell: &str| cell.trim().trim_matches('"').trim().to_owned();
    if separator == b' ' {
        return line.split_whitespace().take(FIELDS).map(tidy).collect();
    }
    if !line.contains('"') {
        return line.split(char::from(separator)).take(FIELDS).map(tidy).collect();
    }
    let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(line.as_bytes());
    let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
    record.iter().take(FIELDS).map(tidy).collect()
}

fn too_few_fields(found: usize) -> String {
    format!(
        "a SWIM line has at least {FIELDS} fields (job, second, gap, and bytes of input, shuffle and output), and this \
         has {found}; {FORMATS}"
    )
}

fn row(cells: &[String]) -> Result<Row<'_>, String> {
    let [name, second, gap, input, shuffle, output] = cells else { return Err(too_few_fields(cells.len())) };
    let second = number(second, "2, the second of submission", limits::TIME_OF_JOBS.as_secs())?;
    number(gap, "3, the seconds since the last job", limits::TIME_OF_JOBS.as_secs())?;
    let bytes = [
        number(input, "4, the bytes of input", MOST_BYTES)?,
        number(shuffle, "5, the bytes shuffled", MOST_BYTES)?,
        number(output, "6, the bytes of output", MOST_BYTES)?,
    ];
    Ok(Row { name, second, bytes })
}

fn number(cell: &str, field: &str, most: u64) -> Result<u64, String> {
    let as_saved = || match cell {
        _ if is_match(&AMBIGUOUS, cell) => None,
        _ if is_match(&GROUPED, cell) => cell.replace(|c: char| !c.is_ascii_digit(), "").parse().ok(),
        // A spreadsheet writes a large number as 7.55E+12, or as 7,55E+12.
        _ => {
            let number = cell.replace(',', ".").parse::<f64>().ok();
            number.filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64)
        }
    };
    cell.parse().ok().or_else(as_saved).filter(|number| *number <= most).ok_or_else(|| {
        format!(
            "field {field}, must be a whole number from 0 to {}, in plain digits, not `{}`",
            count(most as i64),
            clipped(cell)
        )
    })
}
