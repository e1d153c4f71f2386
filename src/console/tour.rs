//! The script of the demo's guided tour, which walks through one incident.

use std::time::Duration;

use super::command::{Act, Command, Go, Rewind, TimeDirection};
use super::keys::Bindings;
use crate::listing::topics::TopicKind;
use crate::model::time::Time;

/// What the tour does in the console.
#[derive(Clone, Copy)]
pub enum TourMove {
    /// Starts the demo's scenario again, unless its incident is there.
    Restart,
    Run(Command, &'static str),
    /// Confirms the dialog that is open.
    Confirm,
}

/// One step: what the tour does, what it then says, and for how many seconds.
struct TourStep {
    moves: &'static [TourMove],
    /// The command whose key replaces `{key}` in the caption.
    key: Option<Command>,
    caption: &'static str,
    seconds: u64,
}

const OVERVIEW: TourMove = TourMove::Run(Command::Go(Go::Overview), "");
const WHY: Command = Command::Go(Go::Why);
const DRAIN: Command = Command::Act(Act::Drain);
const REWIND: Command = Command::Rewind(Rewind::Seconds(TimeDirection::Back));
const NOW: Command = Command::Rewind(Rewind::Now);

#[rustfmt::skip]
const STEPS: [TourStep; 8] = {
    use TourMove::{Confirm, Restart, Run};
    [
        TourStep { moves: &[Restart], key: None, caption: "A job is stuck. The top line says who waits, and who is in the way.", seconds: 7 },
        TourStep { moves: &[Run(WHY, "")], key: Some(WHY), caption: "{key} says why: the limit, who holds it, and the fixes.", seconds: 8 },
        TourStep { moves: &[Run(Command::Fix(0), "")], key: Some(Command::Fix(0)), caption: "{key} opens the fix. You see who loses what, and y confirms.", seconds: 6 },
        TourStep { moves: &[Confirm, OVERVIEW], key: None, caption: "Confirmed. The idle shell is gone, and the waiting job starts.", seconds: 9 },
        TourStep { moves: &[Run(Command::Go(Go::View(TopicKind::Nodes)), ""), Run(DRAIN, "30s")], key: Some(DRAIN), caption: "{key} drains a node. The plan names each app that would suffer.", seconds: 7 },
        TourStep { moves: &[Confirm], key: None, caption: "The node takes nothing new, and is emptied at the deadline.", seconds: 5 },
        TourStep { moves: &[OVERVIEW, Run(REWIND, "35s")], key: Some(REWIND), caption: "{key} rewinds. This is the cluster before the fix.", seconds: 7 },
        TourStep { moves: &[Run(NOW, "")], key: Some(NOW), caption: "{key} returns to now. Your turn: every key works here.", seconds: 5 },
    ]
};

/// How far a running tour has come.
#[derive(Clone, Copy, Default)]
pub struct Tour {
    /// The number of steps that have begun.
    begun: usize,
    /// When the next step is due, on this machine's clock.
    next_at: Time,
}

impl Tour {
    pub fn is_due(self, now: Time) -> bool {
        self.next_at <= now
    }

    /// Begins the next step, and returns its moves. `None` means that the tour is over.
    pub fn advance(&mut self, now: Time) -> Option<&'static [TourMove]> {
        let step = STEPS.get(self.begun)?;
        *self = Self { begun: self.begun + 1, next_at: now + Duration::from_secs(step.seconds) };
        Some(step.moves)
    }

    pub fn progress(self) -> String {
        format!("tour {}/{}", self.begun.max(1), STEPS.len())
    }

    pub fn caption(self, bindings: &Bindings) -> String {
        let step = &STEPS[self.begun.saturating_sub(1)];
        step.caption.replace("{key}", &step.key.map(|command| bindings.hint(command)).unwrap_or_default())
    }
}
