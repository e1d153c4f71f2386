//! A summary as people read it: the verdict first, then pictures, figures and notes.

use std::io::{self, IsTerminal, Write};

use super::chart::Chart;
use super::{Side, Summary, figures, verdict};
use crate::cli::invocation::print;
use crate::console::glyphs::{ASCII, UNICODE};
use crate::model::prose::Voice;

/// In a pipe.
const WIDTH: usize = 100;

/// A lone scenario keeps to the scheduler's own counts; a trace or a comparison also says how work fared.
pub(super) fn write(
    summary: &Summary,
    sides: &[Side],
    is_trace: bool,
    ascii: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let [shortfalls, notes] = summary.remarks();
    match &summary.changes {
        None if is_trace => write!(out, "{:#}", summary.run.report)?,
        None => write!(out, "{}", summary.run.report)?,
        Some(changes) => {
            verdict::lines(changes).iter().try_for_each(|line| writeln!(out, "{line}"))?;
            writeln!(out, "\n{}, simulated twice:", summary.run.report.scenario)?;
            for Side { label, report, settings } in sides {
                let settings = settings.as_ref().map(|settings| format!("{settings}, ")).unwrap_or_default();
                writeln!(out, "  {label}  {settings}{}", report.headline())?;
            }
        }
    }
    paragraphs(Voice::Warning, shortfalls, out)?;
    if is_trace || summary.changes.is_some() {
        let columns = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
        let width = columns.map(|(columns, _)| columns.into()).filter(|columns| *columns > 0).unwrap_or(WIDTH);
        let chart = Chart { sides, levels: if ascii { ASCII.levels } else { UNICODE.levels }, width };
        for section in [figures::lines(sides), chart.lines()] {
            writeln!(out, "\n{}", section.join("\n"))?;
        }
    }
    paragraphs(Voice::Aside, notes, out)
}

fn paragraphs(voice: Voice, texts: Vec<String>, out: &mut dyn Write) -> io::Result<()> {
    if !texts.is_empty() {
        writeln!(out)?;
    }
    print(&texts.into_iter().map(|text| voice.says(text)).collect::<Vec<_>>(), out)
}
