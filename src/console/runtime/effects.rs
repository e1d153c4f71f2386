//! Carries out what `update` asks for.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Runtime;
use super::link::Link;
use crate::console::look::theme::Theme;
use crate::console::setup::Setup;
use crate::console::state::{Console, Departure, Farewell, Mouse};
use crate::console::terminal::{self, Terminal};
use crate::console::update::{Effect, Event, Saved};
use crate::listing::export::Format;
use crate::model::interest::Interests;
use crate::model::text::Text;
use crate::model::time::{Clock, Time};
use crate::model::units;
use crate::session::Session;
use crate::settings::files::write_durably;
use crate::settings::paths::as_written_in;

impl Runtime {
    /// Returns how to quit, if it is time to.
    pub(super) fn perform(&mut self, effect: Effect, terminal: &mut Terminal) -> io::Result<Option<Farewell>> {
        let link = &self.link;
        match effect {
            Effect::Depart(Departure::Quit(farewell)) => return Ok(Some(farewell)),
            Effect::Depart(Departure::Suspend) => {
                terminal.suspend(self.console.preferences.mouse)?;
                let _ = link.reply.send(Event::Resize(terminal::area()?));
            }
            Effect::Depart(Departure::Switch(name)) => {
                let switched = self.switch_to(&name).map(|()| format!("Now on {name}."));
                self.tell(switched.map_err(|error| format!("{error:#}")));
            }
            Effect::List { ticket, query, snapshot, now } => {
                let reply = link.reply.clone();
                tokio::task::spawn_blocking(move || {
                    reply.send(Event::Listed(ticket, query.run(&snapshot, now))).is_ok()
                });
            }
            Effect::Plan(ticket, action) => link.spawn(|session| async move {
                Event::Planned(ticket, session.gate.propose(&action).await.map(Box::new))
            }),
            Effect::CarryOut(ticket, plan, consent) => {
                link.spawn(
                    |session| async move { Event::Settled(ticket, session.gate.carry_out(*plan, consent).await) },
                );
            }
            Effect::Steer(control) => link.spawn(|session| async move { told(session.gate.steer(control).await) }),
            Effect::Refresh => link.session().into_iter().for_each(Session::refresh),
            Effect::Save(saved) => {
                let folder = self.setup.paths.saved_screens();
                let clock = self.console.clock();
                let reply = link.reply.clone();
                let now = self.console.wall.now;
                tokio::task::spawn_blocking(move || reply.send(told(save(&saved, &folder, &clock, now))).is_ok());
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
            Effect::Seek(at, interests) => self.seek(at, interests),
            Effect::Write(path) => self.write(path),
        }
        Ok(None)
    }

    fn seek(&mut self, at: Time, interests: Interests) {
        if self.console.timeline.as_ref().is_some_and(|timeline| at >= timeline.end) {
            self.link.keep(self.console.wall.now, &self.console);
        }
        let reply = self.link.reply.clone();
        self.link.deck.seek(at, interests, move |result| {
            let _ = reply.send(Event::Sought(result.map(Box::new).map_err(|error| error.to_string().into())));
        });
    }

    fn write(&mut self, path: Option<PathBuf>) {
        let name = self.console.cluster.raw().replace(|c: char| !c.is_alphanumeric(), "-");
        let now = self.console.wall.now;
        let own = || stamped(&self.setup.paths.saved_screens(), &name, "rec", now);
        let path = path.map_or_else(own, |path| as_written_in(Path::new(""), &path));
        let reply = self.link.reply.clone();
        let shown = path.display().to_string();
        self.link.keep(now, &self.console);
        self.link.deck.save(path, move |result| {
            let words = |length| format!("Saved {} to {shown}; `schedtop replay` opens it.", units::age(length));
            let _ = reply.send(told(result.map(words)));
        });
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
        self.link = Link::live(session, &self.console);
        Ok(())
    }
}

fn told(result: Result<impl Into<Text>, impl ToString>) -> Event {
    Event::Told(result.map(Into::into).map_err(|error| error.to_string().into()))
}

fn save(saved: &Saved, folder: &Path, clock: &Clock, now: Time) -> io::Result<String> {
    let mut content = Vec::new();
    let (name, extension) = match saved {
        Saved::Table(name, listing) => listing.export(Format::Csv, clock, &mut content).map(|()| (name, "csv"))?,
        Saved::Text(name, text) => content.write_all(text.as_bytes()).map(|()| (name, "txt"))?,
    };
    let path = stamped(folder, name, extension, now);
    write_durably(&path, &content)
        .map_err(|cause| io::Error::other(format!("cannot write {}: {cause}", path.display())))?;
    Ok(format!("Saved {}", path.display()))
}

fn stamped(folder: &Path, name: &str, extension: &str, now: Time) -> PathBuf {
    folder.join(format!("{name}-{}.{extension}", now.timestamp().unwrap_or_default().strftime("%Y%m%dT%H%M%S%.3fZ")))
}
