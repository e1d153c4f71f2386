//! Going back in time, and playing forward from there.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Effect, Handled, Objection};
use crate::console::command::{Command, Play, Rewind, Way};
use crate::console::logview::LogView;
use crate::console::state::{Console, Origin, Past, Screen, Stay, Tense};
use crate::console::view::TableView;
use crate::listing::value::Tone;
use crate::model::simulation::Pace;
use crate::model::snapshot::Snapshot;
use crate::model::text::Text;
use crate::model::time::Time;
use crate::recording::{Moment, Timeline, When};

pub const SPEEDS: RangeInclusive<f64> = 0.01..=1000.0;
/// Playing shows a gap for this long, and then passes over the rest of it.
const GAP_SHOWN: Duration = Duration::from_secs(2);
/// A longer silence means that the process was suspended, and is not made up for.
const LONGEST_FRAME: Duration = Duration::from_secs(1);

impl Past {
    pub fn new(shown: Moment, pace: Pace, speed: f64) -> Self {
        Self { goal: shown.at, shown, pace, speed, sought: None, is_awaited: false }
    }
}

impl Console {
    /// Makes this the console of a recording, which starts at `at`.
    pub fn replay(&mut self, at: Time, pace: Pace, speed: f64) {
        let past = Past::new(Moment { at, snapshot: Snapshot::default() }, pace, speed);
        self.origin = Origin::Recording;
        self.tense = Tense::Past(Box::new(past));
    }

    /// The times that one can go to.
    pub fn span(&self) -> Option<RangeInclusive<Time>> {
        let timeline = self.timeline.as_ref()?;
        Some(timeline.start..=if self.origin == Origin::Live { self.wall.now.max(timeline.end) } else { timeline.end })
    }

    pub(super) fn rewind(&mut self, rewind: Rewind, argument: &str) -> Handled {
        let span = self.span().ok_or("nothing has been kept yet: the cluster has still to answer")?;
        let here = self.past().map_or(*span.end(), |past| past.goal);
        let step = |way, length| if way == Way::Back { here - length } else { here + length };
        let goal = match rewind {
            Rewind::Seconds(way) if argument.is_empty() => step(way, Duration::from_secs(10)),
            Rewind::Seconds(way) => {
                let length = humantime::parse_duration(argument);
                step(way, length.map_err(|_| format!("`{argument}` is not a duration such as 90s"))?)
            }
            Rewind::Minute(way) => step(way, Duration::from_mins(1)),
            Rewind::Event(way) => self.stop_at(Timeline::events, here, way, "event")?,
            Rewind::Highlight(way) => self.stop_at(Timeline::highlights, here, way, "alert, preemption or action")?,
            Rewind::Seek if argument.is_empty() => return Ok(self.ask_for_arguments(Command::Rewind(rewind))),
            Rewind::Seek => argument.parse::<When>()?.within(span.clone(), &self.wall.zone)?,
            Rewind::Oldest => *span.start(),
            Rewind::Now => *span.end(),
            Rewind::Write => return Ok(Some(Effect::Write(Some(argument.into()).filter(|_| !argument.is_empty())))),
        };
        self.notices.retain(|notice| !matches!(notice.stay, Stay::Until(_)));
        if goal < *span.start() {
            self.tell(Tone::Waiting, "This is the oldest moment kept.");
        }
        self.head_for(goal);
        Ok(None)
    }

    /// Finds the nearest of the times that `stops` gives, and pauses for it.
    fn stop_at(&mut self, stops: fn(&Timeline) -> Vec<Time>, here: Time, way: Way, what: &str) -> Handled<Time> {
        let mut times = self.timeline.iter().flat_map(stops);
        let (found, when) = match way {
            Way::Back => (times.rfind(|at| *at < here), "earlier"),
            Way::Forward => (times.find(|at| *at > here), "later"),
        };
        let found = found.ok_or_else(|| format!("no {when} {what} was seen"))?;
        if let Tense::Past(past) = &mut self.tense {
            past.pace = Pace::Paused;
        }
        Ok(found)
    }

    /// Reaching the end of what a live cluster has said is returning to now.
    fn head_for(&mut self, goal: Time) {
        let Some((start, end)) = self.span().map(RangeInclusive::into_inner) else { return };
        if self.past().is_none() && goal < end {
            let shown =
                Moment { at: self.wall.now, snapshot: Snapshot { logs: Default::default(), ..self.live.clone() } };
            self.set_tense(Tense::Past(Box::new(Past::new(shown, Pace::Paused, 1.0))));
        }
        match &mut self.tense {
            Tense::Past(past) if goal < end => past.goal = goal.max(start),
            Tense::Past(past) if self.origin == Origin::Recording => (past.goal, past.pace) = (end, Pace::Paused),
            _ => self.set_tense(Tense::Now),
        }
    }

    pub(super) fn set_tense(&mut self, tense: Tense) {
        let was_past = self.past().is_some();
        self.tense = tense;
        self.views_mut().for_each(TableView::invalidate);
        // A log belongs to the present alone.
        if was_past != self.past().is_some() {
            for screen in self.stack.iter_mut().chain(self.earlier.iter_mut().chain(&mut self.later).flatten()) {
                if let Screen::Log(view) = screen {
                    *view = LogView::new(view.request.clone());
                }
            }
        }
    }

    /// The keys that pace a simulation pace the past, while that is on screen.
    pub(super) fn pace_the_past(&mut self, play: Play, speed: Option<f64>) -> Handled {
        let (Some(span), Tense::Past(past)) = (self.span(), &mut self.tense) else { return Ok(None) };
        let speed = match play {
            Play::Faster => (past.speed * 2.0).min(*SPEEDS.end()),
            Play::Slower => (past.speed / 2.0).max(*SPEEDS.start()),
            _ => speed.unwrap_or(past.speed),
        };
        if !SPEEDS.contains(&speed) {
            return Err(format!("the speed must be from {} to {}", SPEEDS.start(), SPEEDS.end()).into());
        }
        let (pace, goal) = match (play, past.pace) {
            (Play::Pause, Pace::Paused) if past.goal >= *span.end() => (Pace::Running, *span.start()),
            (Play::Pause, Pace::Paused) => (Pace::Running, past.goal),
            (Play::Pause, Pace::Running) => (Pace::Paused, past.goal),
            (Play::Step, _) => (Pace::Paused, past.goal + Duration::from_secs(1)),
            (_, pace) => (pace, past.goal),
        };
        past.pace = pace;
        past.speed = speed;
        self.ticked = self.wall.now;
        self.head_for(goal);
        Ok(None)
    }

    /// Lets `elapsed` of real time pass.
    pub(super) fn play_on(&mut self, elapsed: Duration) {
        let Some(past) = self.past().filter(|past| past.pace == Pace::Running) else { return };
        let goal = past.goal + elapsed.min(LONGEST_FRAME).mul_f64(past.speed);
        let gap = self.timeline.as_ref().and_then(|timeline| timeline.unrecorded_at(goal));
        let passed = gap.filter(|gap| goal.since(gap.from) > GAP_SHOWN.mul_f64(past.speed));
        self.head_for(passed.map_or(goal, |gap| gap.to));
    }

    /// Asks for the moment that is wanted, one at a time, so that a key held down builds up no backlog.
    pub(super) fn seek(&mut self) -> Option<Effect> {
        let wanted = (self.past().filter(|past| !past.is_awaited)?.goal, self.interests());
        let Tense::Past(past) = &mut self.tense else { return None };
        past.is_awaited = past.sought.replace(wanted.clone()).as_ref() != Some(&wanted);
        past.is_awaited.then_some(Effect::Seek(wanted.0, wanted.1))
    }

    pub(super) fn sought(&mut self, result: Result<Box<Moment>, Text>) {
        let Tense::Past(past) = &mut self.tense else { return };
        past.is_awaited = false;
        match result {
            Ok(moment) => past.shown = *moment,
            Err(why) => {
                past.pace = Pace::Paused;
                self.tell(Tone::Bad, why);
            }
        }
        self.views_mut().for_each(TableView::invalidate);
    }

    /// Why nothing can be changed from here.
    pub(super) fn objection_of_the_past(&self) -> Objection {
        let now = self.preferences.bindings.hint(Command::Rewind(Rewind::Now));
        Objection(match self.origin {
            Origin::Live => format!("this is the past, where actions are refused; {now} returns to now"),
            Origin::Recording => "this is a recording of the past, where actions are refused".into(),
        })
    }
}
