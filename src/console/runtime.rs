//! The loop around `update`: it waits for events, runs effects and draws.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use super::draw;
use super::look::theme::Theme;
use super::setup::Setup;
use super::state::{Console, Mouse};
use super::terminal::{self, Terminal};
use super::update::{Effect, Event, Farewell, Saved};
use crate::model::listing::export::Format;
use crate::model::listing::value::Clock;
use crate::model::text::Text;
use crate::settings::files::write_durably;
use crate::source::session::{Session, Subscription};
use crate::source::wall_clock;

/// One cluster's channels. Replacing it drops every late reply from that cluster.
struct Link {
    session: Session,
    subscription: Subscription,
    reply: mpsc::UnboundedSender<Event>,
    replies: mpsc::UnboundedReceiver<Event>,
}

impl Link {
    fn new(session: Session, console: &Console) -> Self {
        let (reply, replies) = mpsc::unbounded_channel();
        Self { subscription: session.subscribe(console.interests()), session, reply, replies }
    }

    /// Runs `work` in the background, so that no key waits for it.
    fn spawn<F: Future<Output = Event> + Send + 'static>(&self, work: impl FnOnce(Session) -> F) {
        let (work, reply) = (work(self.session.clone()), self.reply.clone());
        tokio::spawn(async move { reply.send(work.await).is_ok() });
    }
}

struct Runtime {
    setup: Setup,
    console: Console,
    link: Link,
}

pub async fn run(setup: Setup, session: Session, theme: Option<&str>) -> anyhow::Result<()> {
    let preferences = setup.preferences(theme)?;
    ensure!(io::stdout().is_terminal(), "the console needs a terminal; in a script, use `schedtop get`");
    // The theme decides on colour: under NO_COLOR the backend would drop bold and reverse as well.
    crossterm::style::force_color_output(true);
    let wall = Clock { now: wall_clock(), zone: TimeZone::system() };
    let (width, height) = crossterm::terminal::size()?;
    let console =
        Console::new(preferences, session.name(), session.gate.access(), wall, Rect::new(0, 0, width, height));
    let mut runtime = Runtime { link: Link::new(session, &console), setup, console };

    if runtime.until_quit().await.context("the terminal failed")? == Farewell::LeavingScreen {
        let mut screen = Buffer::empty(runtime.console.area);
        draw::draw(&runtime.console, &mut screen);
        io::stdout().write_all(terminal::plain_text(&screen).as_bytes())?;
    }
    Ok(())
}

impl Runtime {
    async fn until_quit(&mut self) -> io::Result<Farewell> {
        let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let (mut interrupt, mut quit) = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
        let mut terminal = Terminal::take()?;
        if self.console.preferences.mouse == Mouse::Captured {
            terminal::set_mouse(Mouse::Captured)?;
        }
        let mut input = terminal::input();
        let mut ticks = tokio::time::interval(Duration::from_secs(1));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let Link { subscription, replies, .. } = &mut self.link;
            let event = tokio::select! {
                biased;
                _ = terminate.recv() => None,
                _ = hang_up.recv() => None,
                _ = interrupt.recv() => None,
                _ = quit.recv() => None,
                event = input.recv() => event,
                event = replies.recv() => event,
                Some(batch) = subscription.deltas.recv() => Some(Event::Deltas(batch)),
                // Not every hang-up comes with a signal.
                _ = ticks.tick() => io::stdout().is_terminal().then_some(Event::Tick),
            };
            let Some(event) = event else { return Ok(Farewell::Clean) };
            for effect in self.console.update(event, wall_clock()) {
                if let Some(farewell) = self.perform(effect) {
                    return Ok(farewell);
                }
            }
            let (wanted, interests) = (self.console.interests(), &self.link.subscription.interests);
            if *interests.borrow() != wanted {
                interests.send_replace(wanted);
            }
            // A burst of keys is drawn once.
            if input.is_empty() {
                terminal.screen.draw(|frame| {
                    self.console.area = frame.area();
                    draw::draw(&self.console, frame.buffer_mut());
                })?;
            }
        }
    }

    fn perform(&mut self, effect: Effect) -> Option<Farewell> {
        let link = &self.link;
        match effect {
            Effect::Quit(farewell) => return Some(farewell),
            Effect::List { ticket, query, snapshot, now } => {
                let reply = link.reply.clone();
                tokio::task::spawn_blocking(move || {
                    reply.send(Event::Listed(ticket, query.run(&snapshot, now))).is_ok()
                });
            }
            Effect::Plan(ticket, action) => {
                link.spawn(|session| async move { Event::Planned(ticket, session.gate.propose(&action).await) })
            }
            Effect::CarryOut(ticket, plan, consent) => {
                link.spawn(
                    |session| async move { Event::Settled(ticket, session.gate.carry_out(*plan, consent).await) },
                );
            }
            Effect::Steer(control) => link.spawn(|session| async move { told(session.gate.steer(control).await) }),
            Effect::Refresh => link.session.refresh(),
            Effect::Save(saved) => {
                let (folder, clock, reply) =
                    (self.setup.paths.saved_screens(), self.console.clock(), link.reply.clone());
                tokio::task::spawn_blocking(move || reply.send(told(save(&saved, &folder, &clock))).is_ok());
            }
            Effect::Copy(text) => {
                let what = if text.len() > 80 || text.contains('\n') { "it" } else { &text };
                self.tell(
                    terminal::copy(&text)
                        .map(|()| format!("Copied {what}, if this terminal allows that; ctrl-s saves to a file.")),
                );
            }
            Effect::SetMouse(mouse) => {
                let words =
                    if mouse == Mouse::Captured { "The mouse selects rows." } else { "The mouse selects text." };
                self.tell(terminal::set_mouse(mouse).map(|()| words));
            }
            Effect::LoadTheme(name) => {
                let loaded = Theme::load(&name, &self.setup.paths.themes())
                    .map(|theme| self.console.preferences.look.theme = theme);
                self.tell(loaded.map(|()| format!("Theme {name}. To keep it, set `theme` in the settings.")));
            }
            Effect::SwitchContext(name) => {
                let switched = self.switch_to(&name).map(|()| format!("Now on {name}."));
                self.tell(switched.map_err(|error| format!("{error:#}")));
            }
        }
        None
    }

    fn tell(&self, result: Result<impl Into<Text>, impl ToString>) {
        let _ = self.link.reply.send(told(result));
    }

    fn switch_to(&mut self, context: &str) -> anyhow::Result<()> {
        let Setup { settings, paths, choice, .. } = &self.setup;
        let target = choice.switched_to(context).resolve(settings, None)?;
        let session = Session::open(&target, settings, paths)?;
        let mut preferences = self.console.preferences.clone();
        preferences.look.theme = self.setup.theme(target.theme.as_deref())?;
        self.console =
            Console::new(preferences, session.name(), target.access, self.console.wall.clone(), self.console.area);
        self.link = Link::new(session, &self.console);
        Ok(())
    }
}

fn told(result: Result<impl Into<Text>, impl ToString>) -> Event {
    Event::Told(result.map(Into::into).map_err(|error| error.to_string().into()))
}

fn save(saved: &Saved, folder: &std::path::Path, clock: &Clock) -> io::Result<String> {
    let mut content = Vec::new();
    let (name, extension) = match saved {
        Saved::Table(name, listing) => listing.export(Format::Csv, clock, &mut content).map(|()| (name, "csv"))?,
        Saved::Text(name, text) => content.write_all(text.as_bytes()).map(|()| (name, "txt"))?,
    };
    let path = folder.join(format!("{name}-{}.{extension}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ")));
    write_durably(&path, &content)
        .map_err(|cause| io::Error::other(format!("cannot write {}: {cause}", path.display())))?;
    Ok(format!("Saved {}", path.display()))
}
