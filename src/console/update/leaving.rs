//! Quitting, switching and suspending, which would all stop a scheduler that runs in this process.

use crossterm::event::KeyCode;

use super::Effect;
use crate::console::keys::Key;
use crate::console::state::{Console, Departure, Mode, Stay};
use crate::listing::value::Tone;
use crate::model::cluster::Home;

const STILL_RUNNING: &str = "An action is still running. Quit again to leave without knowing how it ends.";

impl Console {
    pub(super) fn is_acting(&self) -> bool {
        self.notices.iter().any(|notice| matches!(notice.stay, Stay::While(_)))
    }

    pub(super) fn depart(&mut self, departure: Departure) -> Option<Effect> {
        let is_warned = self.notices.iter().any(|notice| notice.text.raw() == STILL_RUNNING);
        if matches!(departure, Departure::Quit(_)) && self.is_acting() && !is_warned {
            self.tell(Tone::Changing, STILL_RUNNING);
            return None;
        }
        let is_here = self.live.cluster.get().is_some_and(|cluster| cluster.home == Home::ThisProcess);
        let is_idle = self.live.totals.get().is_some_and(|totals| totals.running_tasks == Some(0));
        // Even an idle scheduler, suspended, leaves its clients hanging.
        if is_here && (!is_idle || departure == Departure::Suspend) {
            self.mode = Mode::Leaving(departure);
            return None;
        }
        Some(Effect::Depart(departure))
    }

    pub(super) fn decide(&mut self, departure: Departure, key: Key) -> Option<Effect> {
        match key {
            Key::Plain(KeyCode::Char('y' | 'Y')) => return Some(Effect::Depart(departure)),
            Key::Plain(KeyCode::Esc | KeyCode::Char('n' | 'N')) => {}
            _ => self.mode = Mode::Leaving(departure),
        }
        None
    }
}
