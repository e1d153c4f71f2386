//! The console with no terminal: events go in, and effects and screens come out.

mod dialogs;
mod random;
mod rewind;
mod screens;
mod tables;

use std::collections::BTreeMap;
use std::path::Path;

use crossterm::event::KeyCode;
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::keys::{Bindings, Key};
use super::look::Look;
use super::look::glyphs::UNICODE;
use super::look::theme::Theme;
use super::state::{Console, Mouse, Preferences};
use super::update::{Effect, Event};
use super::{draw, terminal};
use crate::diagnose::alerts::{Cadence, History, Thresholds};
use crate::diagnose::why;
use crate::model::action::Access;
use crate::model::sample::{self, NOW, fresh};
use crate::model::snapshot::Delta;
use crate::model::table::Change;
use crate::model::time::Clock;

impl Console {
    fn loading(width: u16, height: u16) -> Self {
        let preferences = Preferences {
            look: Look { theme: Theme::load("dark", Path::new("none")).unwrap(), glyphs: &UNICODE },
            bindings: Bindings::new(&BTreeMap::new()).unwrap(),
            columns: BTreeMap::new(),
            themes: vec!["dark".into()],
            contexts: Vec::new(),
            mouse: Mouse::Released,
        };
        let clock = Clock { now: NOW, zone: TimeZone::UTC };
        let mut console =
            Self::new(preferences, "prod-eu".into(), Access::ReadWrite, clock, Rect::new(0, 0, width, height));
        console.send(Event::Tick);
        console
    }

    fn sample(width: u16, height: u16) -> Self {
        let mut console = Self::loading(width, height);
        console.feed(sample::deltas());
        console.feed([Delta::Waits(Change::upsert(why::waits(&console.live), fresh()))]);
        let alerts = History::default().look(&console.live, &Thresholds::default(), Cadence::Occasional, NOW);
        console.feed([Delta::Alerts(Change::upsert(alerts.alerts, fresh()))]);
        console
    }

    fn send(&mut self, event: Event) -> Vec<Effect> {
        self.update(event, self.wall.now)
    }

    fn feed(&mut self, deltas: impl IntoIterator<Item = Delta>) -> Vec<Effect> {
        self.send(Event::Deltas(deltas.into_iter().collect()))
    }

    /// Keys' names with spaces between. A word that names no key is typed.
    fn keys(&mut self, keys: &str) -> Vec<Effect> {
        let typed = |word: &str| {
            word.parse().map_or_else(|_| word.chars().map(|c| Key::Plain(KeyCode::Char(c))).collect(), |key| vec![key])
        };
        keys.split(' ').flat_map(typed).flat_map(|key| self.send(Event::Key(key))).collect()
    }

    fn screen(&self) -> String {
        let mut buffer = Buffer::empty(self.area);
        draw::draw(self, &mut buffer);
        terminal::plain_text(&buffer)
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        assert!(self.screen().contains(text), "no `{text}` in:\n{}", self.screen());
    }

    /// The name of the row under the cursor.
    fn cursor(&self) -> String {
        self.view().unwrap().subject().unwrap().name().to_string()
    }
}
