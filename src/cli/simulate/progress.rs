//! Shows the progress of a long run on standard error: as a bar on a terminal, and elsewhere as an occasional line.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::model::time::Time;
use crate::model::units::percent;
use crate::sim::outcome::format_span;
use crate::sim::run::RunProgress;

const BAR_STEPS: u64 = 1_000;
/// The time between updates of the bar. A run that is shorter than this shows no progress.
const BAR_INTERVAL: Duration = Duration::from_millis(250);
/// The time between lines, when there is no terminal.
const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// Returns a callback that shows the progress of the run called `label`.
pub fn display(label: &'static str) -> impl FnMut(RunProgress) {
    let bar = io::stderr().is_terminal().then(|| {
        let style = ProgressStyle::with_template("{msg} [{wide_bar}] {percent:>3}%");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        ProgressBar::new(BAR_STEPS).with_style(style).with_finish(ProgressFinish::AndClear)
    });
    let interval = if bar.is_some() { BAR_INTERVAL } else { LINE_INTERVAL };
    let mut last_shown = Instant::now();
    move |RunProgress { now, share }| {
        if last_shown.elapsed() < interval {
            return;
        }
        last_shown = Instant::now();
        let message = format!("{} at {}", format!("simulating {label}").trim_end(), format_span(now.since(Time(0))));
        match &bar {
            Some(bar) => {
                bar.set_position((share * BAR_STEPS as f64) as u64);
                bar.set_message(message);
            }
            None => crate::cli::warn(&format!("{message}, {} done", percent(share))),
        }
    }
}
