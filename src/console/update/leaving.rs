//! Quitting, switching context and suspending. Each asks first if it would stop a scheduler that runs in this process.

use crossterm::event::KeyCode;

use super::ConsoleEffect;
use crate::console::keys::Keystroke;
use crate::console::state::{Console, Expiry, InputMode, Leave};
use crate::listing::value::Tone;
use crate::model::cluster::SchedulerLocation;

const STILL_RUNNING: &str = "An action is still running. Quit again to leave without knowing how it ends.";

impl Console {
    /// Whether an action has been confirmed and has not finished yet.
    pub fn is_action_running(&self) -> bool {
        self.notices.iter().any(|notice| matches!(notice.expiry, Expiry::WhenFinished(_)))
    }

    /// Returns the effect that leaves, unless the user has to be warned or asked first.
    pub(super) fn leave(&mut self, leave: Leave) -> Option<ConsoleEffect> {
        let is_warned = self.notices.iter().any(|notice| notice.text.raw() == STILL_RUNNING);
        if matches!(leave, Leave::Quit(_)) && self.is_action_running() && !is_warned {
            self.notify(Tone::Changing, STILL_RUNNING);
            return None;
        }
        let is_in_process =
            self.live.cluster.get().is_some_and(|cluster| cluster.scheduler_location == SchedulerLocation::ThisProcess);
        let is_idle = self.live.totals.get().is_some_and(|totals| totals.running_tasks == Some(0));
        // Suspending always asks, because even an idle scheduler would leave its clients hanging.
        if is_in_process && (!is_idle || leave == Leave::Suspend) {
            self.mode = InputMode::Leaving(leave);
            return None;
        }
        Some(ConsoleEffect::Leave(leave))
    }

    pub(super) fn on_leave_key(&mut self, leave: Leave, key: Keystroke) -> Option<ConsoleEffect> {
        match key {
            Keystroke::Plain(KeyCode::Char('y' | 'Y')) => return Some(ConsoleEffect::Leave(leave)),
            Keystroke::Plain(KeyCode::Esc | KeyCode::Char('n' | 'N')) => {}
            _ => self.mode = InputMode::Leaving(leave),
        }
        None
    }
}
