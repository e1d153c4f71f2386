//! Tests of the console without a terminal: events go in, and effects and screens come out.

mod calm;
mod demo;
mod dialogs;
mod headlines;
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

use super::keys::{Bindings, Keystroke};
use super::look::LookAndFeel;
use super::look::glyphs::UNICODE;
use super::look::theme::Theme;
use super::state::{Console, ConsolePreferences, MouseMode};
use super::update::{ConsoleEffect, ConsoleEvent};
use super::{draw, terminal};
use crate::diagnose::alerts::{AlertState, Cadence, Thresholds};
use crate::diagnose::why;
use crate::model::action::Access;
use crate::model::snapshot::Delta;
use crate::model::table::Change;
use crate::model::test_data::{self, NOW, fresh};
use crate::model::time::Clock;

impl Console {
    /// A console that has received no data yet.
    fn loading(width: u16, height: u16) -> Self {
        let preferences = ConsolePreferences {
            look: LookAndFeel { theme: Theme::load("dark", Path::new("none")).unwrap(), glyphs: &UNICODE },
            bindings: Bindings::new(&BTreeMap::new()).unwrap(),
            columns: BTreeMap::new(),
            themes: vec!["dark".into()],
            contexts: Vec::new(),
            mouse: MouseMode::Released,
        };
        let clock = Clock { now: NOW, zone: TimeZone::UTC };
        let mut console =
            Self::new(preferences, "prod-eu".into(), Access::ReadWrite, clock, Rect::new(0, 0, width, height));
        console.send(ConsoleEvent::Tick);
        console
    }

    /// A console that shows the sample cluster, with its waits and alerts.
    fn sample(width: u16, height: u16) -> Self {
        let mut console = Self::loading(width, height);
        console.feed(test_data::deltas());
        console.feed([Delta::Waits(Change::upsert(why::waits(&console.live), fresh()))]);
        let alerts = AlertState::default().evaluate(&console.live, &Thresholds::default(), Cadence::Occasional, NOW);
        console.feed([Delta::Alerts(Change::upsert(alerts.alerts, fresh()))]);
        console
    }

    fn send(&mut self, event: ConsoleEvent) -> Vec<ConsoleEffect> {
        self.update(event, self.wall.now)
    }

    fn feed(&mut self, deltas: impl IntoIterator<Item = Delta>) -> Vec<ConsoleEffect> {
        self.send(ConsoleEvent::Deltas(deltas.into_iter().collect()))
    }

    /// Presses the keys that `keys` names, separated by spaces. A word that names no key is typed letter by letter.
    fn keys(&mut self, keys: &str) -> Vec<ConsoleEffect> {
        let typed = |word: &str| {
            word.parse()
                .map_or_else(|_| word.chars().map(|c| Keystroke::Plain(KeyCode::Char(c))).collect(), |key| vec![key])
        };
        keys.split(' ').flat_map(typed).flat_map(|key| self.send(ConsoleEvent::Key(key))).collect()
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
