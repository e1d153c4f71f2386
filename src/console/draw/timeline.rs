//! Draws the timeline, which shows where in the past the user is and what happened around that time.

use ratatui::text::{Line, Span};

use super::ConsoleScene;
use super::cells::{self, spans_width, whole_groups};
use crate::console::command::{Command, Rewind};
use crate::console::look::LookAndFeel;
use crate::console::look::theme::ThemeRole;
use crate::console::state::{Console, DataOrigin};
use crate::model::time::{Clock, Time};
use crate::model::units;
use crate::recording::{MarkKind, RecordingTimeline};

/// What one cell of the timeline shows. If several apply, the first variant wins. `Glyphs::track` has the same order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TrackCell {
    Here,
    Alert,
    Action,
    Gap,
    Preemption,
    Passed,
    Ahead,
}

impl TrackCell {
    fn of(kind: MarkKind) -> Option<Self> {
        match kind {
            MarkKind::Alert => Some(Self::Alert),
            MarkKind::Action => Some(Self::Action),
            MarkKind::Preemption => Some(Self::Preemption),
            MarkKind::Event => None,
        }
    }

    fn span(self, look: &LookAndFeel) -> Span<'static> {
        let role = match self {
            Self::Here => ThemeRole::Key,
            Self::Alert => ThemeRole::Bad,
            Self::Action => ThemeRole::Held,
            Self::Preemption => ThemeRole::Changing,
            Self::Gap => ThemeRole::Muted,
            Self::Passed => ThemeRole::Chart,
            Self::Ahead => ThemeRole::Border,
        };
        look.span(role, look.glyphs.track[self as usize])
    }
}

/// The number of lines that the timeline takes.
pub(super) const HEIGHT: usize = 2;

pub(super) fn is_shown(console: &Console) -> bool {
    console.past().is_some() && console.timeline.is_some()
}

/// The timeline and its caption, or nothing unless the past is shown.
pub(super) fn lines(scene: &ConsoleScene, width: usize) -> Vec<Line<'static>> {
    let console = scene.console;
    let look = scene.look;
    let Some(past) = console.past() else { return Vec::new() };
    let Some(timeline) = &console.timeline else { return Vec::new() };
    let Some(span) = console.span() else { return Vec::new() };
    let wall = Clock { now: *span.end(), zone: console.wall.zone.clone() };
    let start = look.span(ThemeRole::Muted, format!(" {} ", wall.time_of_day(timeline.start)));
    let end = match console.origin {
        DataOrigin::Live => {
            let key = console.preferences.bindings.hint(Command::Rewind(Rewind::Now));
            vec![look.span(ThemeRole::Key, format!(" {key}")), look.span(ThemeRole::Muted, " now")]
        }
        DataOrigin::Recording | DataOrigin::GrowingLog | DataOrigin::MastersLog => {
            vec![look.span(ThemeRole::Muted, format!(" {}", wall.time_of_day(wall.now)))]
        }
    };
    let room = (width + 1).saturating_sub(start.width() + spans_width(&end));
    let track = track(timeline, wall.now, past.target, room).into_iter().map(|cell| cell.span(look));

    let keys = [
        (TrackCell::Alert, "alert"),
        (TrackCell::Preemption, "preemption"),
        (TrackCell::Action, "action"),
        (TrackCell::Gap, "gap"),
    ];
    let legend = keys
        .map(|(cell, word)| vec![Span::raw("  "), cell.span(look), look.span(ThemeRole::Muted, format!(" {word}"))]);
    let mut caption = vec![look.span(ThemeRole::Title, format!(" {}  ", wall.time_of_day(past.shown.at)))];
    caption.extend(latest_mark(scene, timeline, past.shown.at, (width + 1).saturating_sub(spans_width(&caption))));
    let room = (width + 1).saturating_sub(spans_width(&caption));
    let legend = whole_groups([legend.concat()], room);
    caption.push(Span::raw(" ".repeat(room - spans_width(&legend))));
    vec![[start].into_iter().chain(track).chain(end).collect(), caption.into_iter().chain(legend).collect()]
}

/// The cells of a timeline that runs to `end`, with the position marker at `here`.
fn track(timeline: &RecordingTimeline, end: Time, here: Time, width: usize) -> Vec<TrackCell> {
    let length = end.since(timeline.start).as_secs_f64();
    let cell_of = |at: Time| {
        ((at.since(timeline.start).as_secs_f64() / length * width as f64) as usize).min(width.saturating_sub(1))
    };
    let mut cells: Vec<_> =
        (0..width).map(|at| if at < cell_of(here) { TrackCell::Passed } else { TrackCell::Ahead }).collect();
    let gaps = timeline.gaps.iter().flat_map(|gap| cell_of(gap.from)..=cell_of(gap.to)).map(|at| (at, TrackCell::Gap));
    let marks = timeline.marks.iter().filter_map(|mark| Some((cell_of(mark.at), TrackCell::of(mark.kind)?)));
    for (at, shown) in gaps.chain(marks).chain([(cell_of(here), TrackCell::Here)]) {
        if let Some(cell) = cells.get_mut(at) {
            *cell = shown.min(*cell);
        }
    }
    cells
}

/// Describes the most recent mark at or before `at`. Among marks with the same time, the most notable is chosen.
fn latest_mark(scene: &ConsoleScene, timeline: &RecordingTimeline, at: Time, width: usize) -> Option<Span<'static>> {
    let look = scene.look;
    let mut earlier = timeline.marks.iter().rev().skip_while(|mark| mark.at > at).peekable();
    let time = earlier.peek()?.at;
    let mark = earlier.take_while(|mark| mark.at == time).min_by_key(|mark| mark.kind)?;
    let (role, when) = match at.since(time) {
        age if age.as_secs() == 0 => (ThemeRole::Text, String::new()),
        age => (ThemeRole::Muted, format!(" {} before", units::age(age))),
    };
    let text = match mark.kind {
        MarkKind::Alert | MarkKind::Preemption => scene.wording.own(&mark.text.to_string()),
        // An event's message has names and reports in it.
        _ => scene.wording.quoting(&mark.text.to_string()),
    };
    Some(look.span(role, cells::clip(look, &format!("{}{when}: {text}", mark.kind), width)))
}
