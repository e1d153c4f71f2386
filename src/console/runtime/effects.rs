//! Carries out the effects that `update` returns.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::source_channels::Link;
use super::{Runtime, whole_logs};
use crate::console::look::theme::Theme;
use crate::console::setup::ConsoleSetup;
use crate::console::state::{Console, ExitMode, Leave, MouseMode};
use crate::console::terminal::{self, Terminal};
use crate::console::update::{ConsoleEffect, ConsoleEvent, SaveRequest};
use crate::listing::export::ListingFormat;
use crate::model::interest::Interests;
use crate::model::text::Text;
use crate::model::time::{Clock, Time};
use crate::model::units;
use crate::session::Session;
use crate::settings::files::write_durably;
use crate::settings::paths::resolve_relative_to;

impl Runtime {
    /// Carries out `effect`, or starts it in the background. Returns how to exit if the effect is to quit.
    pub(super) fn perform(&mut self, effect: ConsoleEffect, terminal: &mut Terminal) -> io::Result<Option<ExitMode>> {
        let link = &self.link;
        match effect {
            ConsoleEffect::Leave(Leave::Quit(exit_mode)) => return Ok(Some(exit_mode)),
            ConsoleEffect::Leave(Leave::Suspend) => {
                terminal.suspend(self.console.preferences.mouse)?;
                let _ = link.reply.send(ConsoleEvent::Resize(terminal::area()?));
            }
            ConsoleEffect::Leave(Leave::Switch(name)) => {
                let switched = self.switch_to(&name).map(|()| format!("Switched to {name}."));
                self.notify(switched.map_err(|error| format!("{error:#}")));
            }
            ConsoleEffect::BuildListing { request_id, query, snapshot, now } => {
                let reply = link.reply.clone();
                tokio::task::spawn_blocking(move || {
                    reply.send(ConsoleEvent::ListingReady(request_id, query.run(&snapshot, now))).is_ok()
                });
            }
            ConsoleEffect::Plan(request_id, action) => link.spawn(|session| async move {
                ConsoleEvent::PlanReady(request_id, session.gate.propose(&action).await.map(Box::new))
            }),
            ConsoleEffect::CarryOut(request_id, plan, consent) => {
                link.spawn(|session| async move {
                    ConsoleEvent::ActionFinished(request_id, session.gate.carry_out(*plan, consent).await)
                });
            }
            ConsoleEffect::Control(control) => {
                link.spawn(|session| async move { notice(session.gate.control(control).await) })
            }
            ConsoleEffect::ToggleOwnJobs => link.spawn(|session| async move { notice(session.toggle_own_apps()) }),
            ConsoleEffect::Refresh => link.session().into_iter().for_each(Session::refresh),
            ConsoleEffect::Save(request) => {
                let folder = self.setup.paths.saved_screens();
                let clock = self.console.clock();
                let reply = link.reply.clone();
                let now = self.console.wall.now;
                tokio::task::spawn_blocking(move || reply.send(notice(save(&request, &folder, &clock, now))).is_ok());
            }
            ConsoleEffect::SearchLogs(app, search) => link.spawn(|session| whole_logs::search(session, app, search)),
            ConsoleEffect::DownloadLog(selection) => {
                let name = selection.target.raw().replace(|c: char| !c.is_alphanumeric(), "_");
                let path = timestamped_path(&self.setup.paths.saved_screens(), &name, "log", self.console.wall.now);
                link.spawn(|session| async move { notice(whole_logs::download(&session, &selection, &path).await) });
            }
            ConsoleEffect::Copy(text) => {
                let what = if text.len() > 80 || text.contains('\n') { "the text" } else { &text };
                self.notify(
                    terminal::copy(&text)
                        .map(|()| format!("Copied {what}, if this terminal allows that; :save writes a file.")),
                );
            }
            ConsoleEffect::SetMouse(mouse) => {
                let message =
                    if mouse == MouseMode::Captured { "The mouse selects rows." } else { "The mouse selects text." };
                self.notify(terminal::set_mouse(mouse).map(|()| message));
            }
            ConsoleEffect::LoadTheme(name) => {
                let loaded = Theme::load(&name, &self.setup.paths.themes())
                    .map(|theme| self.console.preferences.look.theme = theme);
                self.notify(
                    loaded.map(|()| format!("The theme is now {name}. To keep it, set `theme` in the settings.")),
                );
            }
            ConsoleEffect::Seek(at, interests) => self.seek(at, interests),
            ConsoleEffect::ScanHistory(request) => {
                let reply = link.reply.clone();
                link.rewind_buffer
                    .scan(request, move |scanned| _ = reply.send(ConsoleEvent::HistoryScanned(Box::new(scanned))));
            }
            ConsoleEffect::FetchPast(at) => link.fetch_past(at),
            ConsoleEffect::OpenScheduler(app) => self.start_opening_scheduler(app),
            ConsoleEffect::CloseScheduler => self.close_scheduler(),
            ConsoleEffect::SaveRecording(path) => self.save_recording(path),
        }
        Ok(None)
    }

    /// Asks the rewind buffer for a moment. If the buffer does not reach that far yet, it is flushed first.
    fn seek(&mut self, at: Time, interests: Interests) {
        if self.console.timeline.as_ref().is_some_and(|timeline| at >= timeline.end) {
            self.link.flush(self.console.wall.now, &self.console);
        }
        let reply = self.link.reply.clone();
        self.link.rewind_buffer.seek(at, interests, move |result| {
            let _ =
                reply.send(ConsoleEvent::SeekFinished(result.map(Box::new).map_err(|error| error.to_string().into())));
        });
    }

    /// Saves the rewind buffer to `path`, or to a new file in the folder for saved screens.
    fn save_recording(&mut self, path: Option<PathBuf>) {
        let name = self.console.cluster.raw().replace(|c: char| !c.is_alphanumeric(), "-");
        let now = self.console.wall.now;
        let default_path = || timestamped_path(&self.setup.paths.saved_screens(), &name, "rec", now);
        let path = path.map_or_else(default_path, |path| resolve_relative_to(Path::new(""), &path));
        let reply = self.link.reply.clone();
        let shown = path.display().to_string();
        self.link.flush(now, &self.console);
        self.link.rewind_buffer.save(path, move |result| {
            let message = |length| format!("Saved {} to {shown}; `schedtop replay` opens it.", units::age(length));
            let _ = reply.send(notice(result.map(message)));
        });
    }

    /// Reports the result of an effect to the user.
    fn notify(&self, result: Result<impl Into<Text>, impl ToString>) {
        let _ = self.link.reply.send(notice(result));
    }

    /// Connects to another context, with a new console that keeps only the preferences.
    fn switch_to(&mut self, context: &str) -> anyhow::Result<()> {
        let ConsoleSetup { settings, paths, choice, .. } = &self.setup;
        let target = choice.switched_to(context).resolve(settings, None)?;
        let session = Session::open(&target, settings, paths)?;
        let mut preferences = self.console.preferences.clone();
        preferences.look.theme = self.setup.theme(target.theme.as_deref())?;
        self.console =
            Console::new(preferences, session.name(), target.access, self.console.wall.clone(), self.console.area);
        self.link = Link::live(session, &self.console);
        self.opening = None;
        self.put_aside = None;
        Ok(())
    }
}

/// The event that shows `result` as a notice.
fn notice(result: Result<impl Into<Text>, impl ToString>) -> ConsoleEvent {
    ConsoleEvent::Notice(result.map(Into::into).map_err(|error| error.to_string().into()))
}

/// Writes a table or a page to a new file in `folder`, and returns the message for the user.
fn save(request: &SaveRequest, folder: &Path, clock: &Clock, now: Time) -> io::Result<String> {
    let mut content = Vec::new();
    let (name, extension) = match request {
        SaveRequest::Table(name, listing) => {
            listing.export(ListingFormat::Csv, clock, &mut content).map(|()| (name, "csv"))?
        }
        SaveRequest::Text(name, text) => content.write_all(text.as_bytes()).map(|()| (name, "txt"))?,
    };
    let path = timestamped_path(folder, name, extension, now);
    write_durably(&path, &content)
        .map_err(|cause| io::Error::other(format!("cannot write {}: {cause}", path.display())))?;
    Ok(format!("Saved {}", path.display()))
}

/// A path in `folder` whose file name includes the time `now`.
fn timestamped_path(folder: &Path, name: &str, extension: &str, now: Time) -> PathBuf {
    folder.join(format!("{name}-{}.{extension}", now.timestamp().unwrap_or_default().strftime("%Y%m%dT%H%M%S%.3fZ")))
}
