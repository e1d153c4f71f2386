//! Where in the past we are, and what happened around it.

use ratatui::text::{Line, Span};

use super::Scene;
use super::cells::{self, spans_width, whole_groups};
use crate::console::command::{Command, Rewind};
use crate::console::look::Look;
use crate::console::look::theme::Role;
use crate::console::state::Origin;
use crate::model::time::{Clock, Time};
use crate::model::units;
use crate::recording::{MarkKind, Timeline};

/// What a cell of the track shows, the most notable first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Here,
    Alert,
    Action,
    Gap,
    Preemption,
    Passed,
    Ahead,
}

impl Cell {
    fn of(kind: MarkKind) -> Option<Self> {
        match kind {
            MarkKind::Alert => Some(Self::Alert),
            MarkKind::Action => Some(Self::Action),
            MarkKind::Preemption => Some(Self::Preemption),
            MarkKind::Event => None,
        }
    }

    fn span(self, look: &Look) -> Span<'static> {
        let role = match self {
            Self::Here => Role::Key,
            Self::Alert => Role::Bad,
            Self::Action => Role::Held,
            Self::Preemption => Role::Changing,
            Self::Gap => Role::Muted,
            Self::Passed => Role::Chart,
            Self::Ahead => Role::Border,
        };
        look.span(role, look.glyphs.track[self as usize])
    }
}

/// The track and its caption, while the past is on screen.
pub(super) fn lines(scene: &Scene, width: usize) -> Vec<Line<'static>> {
    let console = scene.console;
    let look = scene.look;
    let (Some(past), Some(timeline), Some(span)) = (console.past(), &console.timeline, console.span()) else {
        return Vec::new();
    };
    let wall = Clock { now: *span.end(), zone: console.wall.zone.clone() };
    let start = look.span(Role::Muted, format!(" {} ", wall.time_of_day(timeline.start)));
    let end = match console.origin {
        Origin::Live => {
            let key = console.preferences.bindings.hint(Command::Rewind(Rewind::Now));
            vec![look.span(Role::Key, format!(" {key}")), look.span(Role::Muted, " now")]
        }
        Origin::Recording => vec![look.span(Role::Muted, format!(" {}", wall.time_of_day(wall.now)))],
    };
    let room = (width + 1).saturating_sub(start.width() + spans_width(&end));
    let track = track(timeline, wall.now, past.goal, room).into_iter().map(|cell| cell.span(look));

    let keys = [(Cell::Alert, "alert"), (Cell::Preemption, "preemption"), (Cell::Action, "action"), (Cell::Gap, "gap")];
    let legend =
        keys.map(|(cell, word)| vec![Span::raw("  "), cell.span(look), look.span(Role::Muted, format!(" {word}"))]);
    let mut caption = vec![look.span(Role::Title, format!(" {}  ", wall.time_of_day(past.shown.at)))];
    caption.extend(latest(look, timeline, past.shown.at, (width + 1).saturating_sub(spans_width(&caption))));
    let room = (width + 1).saturating_sub(spans_width(&caption));
    let legend = whole_groups([legend.concat()], room);
    caption.push(Span::raw(" ".repeat(room - spans_width(&legend))));
    vec![[start].into_iter().chain(track).chain(end).collect(), caption.into_iter().chain(legend).collect()]
}

fn track(timeline: &Timeline, end: Time, here: Time, width: usize) -> Vec<Cell> {
    let length = end.since(timeline.start).as_secs_f64();
    let place = |at: Time| {
        ((at.since(timeline.start).as_secs_f64() / length * width as f64) as usize).min(width.saturating_sub(1))
    };
    let mut cells: Vec<_> = (0..width).map(|at| if at < place(here) { Cell::Passed } else { Cell::Ahead }).collect();
    let gaps = timeline.gaps.iter().flat_map(|gap| place(gap.from)..=place(gap.to)).map(|at| (at, Cell::Gap));
    let marks = timeline.marks.iter().filter_map(|mark| Some((place(mark.at), Cell::of(mark.kind)?)));
    for (at, shown) in gaps.chain(marks).chain([(place(here), Cell::Here)]) {
        if let Some(cell) = cells.get_mut(at) {
            *cell = shown.min(*cell);
        }
    }
    cells
}

/// The last thing that happened up to `at`.
fn latest(look: &Look, timeline: &Timeline, at: Time, width: usize) -> Option<Span<'static>> {
    let mut earlier = timeline.marks.iter().rev().skip_while(|mark| mark.at > at).peekable();
    let time = earlier.peek()?.at;
    let mark = earlier.take_while(|mark| mark.at == time).min_by_key(|mark| mark.kind)?;
    let (role, when) = match at.since(time) {
        age if age.as_secs() == 0 => (Role::Text, String::new()),
        age => (Role::Muted, format!(" {} before", units::age(age))),
    };
    Some(look.span(role, cells::clip(look, &format!("{}{when}: {}", mark.kind, mark.text), width)))
}
