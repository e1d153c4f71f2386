//! The loop around `update`: it waits for events, runs effects and draws.

mod allowance;
mod effects;
mod link;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use self::allowance::Allowance;
use self::link::Link;
use super::draw;
use super::setup::Setup;
use super::state::{Console, Farewell};
use super::terminal::{self, Terminal};
use super::update::Event;
use crate::clock::wall_clock;
use crate::listing::value::Tone;
use crate::model::action::Access;
use crate::model::simulation::Pace;
use crate::model::text::Text;
use crate::model::time::{Clock, Time};
use crate::recording::{BEAT, Tape};
use crate::session::Session;

/// The real time between the moments shown while the past plays.
const FRAME: Duration = Duration::from_millis(250);

/// This long after the last key, news is drawn only at each beat: drawing is much of what an idle console costs.
const IDLE_AFTER: Duration = Duration::from_secs(5);

struct Runtime {
    setup: Setup,
    console: Console,
    link: Link,
}

pub async fn run(setup: Setup, session: Session, theme: Option<&str>) -> anyhow::Result<()> {
    let console = open(&setup, session.name(), session.gate.access(), theme)?;
    Runtime { link: Link::live(session, &console), setup, console }.run().await
}

/// Plays `tape` from `at`.
pub async fn replay(setup: Setup, tape: Tape, at: Time, pace: Pace, speed: f64) -> anyhow::Result<()> {
    let mut console = open(&setup, tape.name.clone(), Access::ReadOnly, None)?;
    console.replay(at, pace, speed);
    // On standard error, these are hidden until the console is left.
    tape.warnings.iter().for_each(|warning| console.tell(Tone::Changing, warning.as_str()));
    Runtime { link: Link::recorded(tape), setup, console }.run().await
}

fn open(setup: &Setup, name: Text, access: Access, theme: Option<&str>) -> anyhow::Result<Console> {
    let preferences = setup.preferences(theme)?;
    ensure!(io::stdout().is_terminal(), "the console needs a terminal; in a script, use `schedtop get`");
    // The theme decides on colour: under NO_COLOR the backend would drop bold and reverse as well.
    crossterm::style::force_color_output(true);
    let wall = Clock { now: wall_clock(), zone: TimeZone::system() };
    Ok(Console::new(preferences, name, access, wall, terminal::area()?))
}

impl Runtime {
    async fn run(mut self) -> anyhow::Result<()> {
        if self.until_quit().await.context("the terminal failed")? == Farewell::LeavingScreen {
            io::stdout().write_all(terminal::plain_text(&self.screen()).as_bytes())?;
        }
        Ok(())
    }

    fn screen(&self) -> Buffer {
        let mut screen = Buffer::empty(self.console.area);
        draw::draw(&self.console, &mut screen);
        screen
    }

    async fn until_quit(&mut self) -> io::Result<Farewell> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut hang_up = signal(SignalKind::hangup())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut quit = signal(SignalKind::quit())?;
        let mut terminal = Terminal::take(self.console.preferences.mouse)?;
        let mut input = terminal::input();
        let mut beats = interval(BEAT);
        let mut ticked = Instant::now();
        beats.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut allowance = Allowance::new(ticked);
        let mut is_owed = false;
        let mut answered = ticked;
        loop {
            let is_playing = self.console.past().is_some_and(|past| past.pace == Pace::Running);
            let event = tokio::select! {
                biased;
                _ = terminate.recv() => None,
                _ = hang_up.recv() => None,
                _ = interrupt.recv() => None,
                _ = quit.recv() => None,
                _ = beats.tick() => self.beat(),
                event = input.recv() => event,
                event = self.link.next() => event,
                () = sleep_until(ticked + FRAME), if is_playing => Some(Event::Tick),
            };
            let (Some(event), now) = (event, wall_clock()) else { return Ok(Farewell::Clean) };
            match &event {
                Event::Deltas(batch) => self.link.deck.note(now, batch, &self.console.live),
                Event::Resize(_) => terminal.forget(),
                Event::Tick => ticked = Instant::now(),
                _ => {}
            }

            let is_idle = answered.elapsed() >= IDLE_AFTER && self.console.live.simulation.is_none();
            let can_wait = is_idle && matches!(event, Event::Deltas(_) | Event::Listed(..));
            is_owed |= match event {
                Event::Tick | Event::Deltas(_) => false,
                Event::Listed(..) => answered.elapsed() < IDLE_AFTER,
                Event::Sought(_) => !is_playing,
                _ => {
                    answered = Instant::now();
                    true
                }
            };
            self.console.timeline = self.link.deck.timeline();
            for effect in self.console.update(event, now) {
                if let Some(farewell) = self.perform(effect, &mut terminal)? {
                    return Ok(farewell);
                }
            }
            self.link.follow(&self.console);
            // A burst of keys is drawn once. What answers the user is drawn at once, and the rest as the link allows.
            if input.is_empty() && (is_owed || (!can_wait && allowance.is_left(Instant::now()))) {
                let bytes = terminal.show(self.screen())?;
                allowance.spend(if std::mem::take(&mut is_owed) { 0 } else { bytes }, Instant::now());
            }
        }
    }

    /// `None` after a hang-up, which does not always come with a signal.
    fn beat(&mut self) -> Option<Event> {
        self.link.keep(wall_clock(), &self.console);
        if self.console.past().is_none() {
            self.link.deck.rest();
        }
        io::stdout().is_terminal().then_some(Event::Tick)
    }
}
