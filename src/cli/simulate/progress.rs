//! How far a long run is, on standard error: a bar on a terminal, and elsewhere a line now and then.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::model::time::Time;
use crate::model::units::percent;
use crate::sim::outcome::span;
use crate::sim::run::Progress;

const STEPS: u64 = 1_000;
/// A run shorter than this shows nothing.
const BETWEEN_FRAMES: Duration = Duration::from_millis(250);
const BETWEEN_LINES: Duration = Duration::from_secs(5);

pub fn display(label: &'static str) -> impl FnMut(Progress) {
    let bar = io::stderr().is_terminal().then(|| {
        let style = ProgressStyle::with_template("{msg} [{wide_bar}] {percent:>3}%");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear)
    });
    let mut shown = Instant::now();
    move |Progress { now, share }| {
        if shown.elapsed() < if bar.is_some() { BETWEEN_FRAMES } else { BETWEEN_LINES } {
            return;
        }
        shown = Instant::now();
        let message = format!("{} at {}", format!("simulating {label}").trim_end(), span(now.since(Time(0))));
        match &bar {
            Some(bar) => {
                bar.set_position((share * STEPS as f64) as u64);
                bar.set_message(message);
            }
            None => crate::cli::warn(&format!("{message}, {} done", percent(share))),
        }
    }
}
