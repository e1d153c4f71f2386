//! Commands about the console itself.

use super::{Effect, Handled, Saved};
use crate::console::command::{Meta, Play};
use crate::console::state::{Choosing, Console, Departure, Farewell, Mouse, Purpose, Screen, Tense};
use crate::model::event::Subject;
use crate::model::text::Text;
use crate::recording::Moment;

impl Console {
    pub(super) fn meta(&mut self, meta: Meta, argument: &str) -> Handled {
        let names = |names: &[String], current: &str| {
            names.iter().map(|name| (name.as_str().into(), name == current)).collect()
        };
        match meta {
            Meta::Prompt => self.prompt(Purpose::Command, String::new()),
            Meta::Freeze => match self.tense {
                Tense::Now => {
                    self.set_tense(Tense::Frozen(Box::new(Moment { at: self.wall.now, snapshot: self.live.clone() })));
                }
                Tense::Frozen(_) => self.set_tense(Tense::Now),
                Tense::Past(_) => return self.pace_the_past(Play::Pause, None),
            },
            Meta::Refresh => return Ok(Some(Effect::Refresh)),
            Meta::Copy => {
                return Ok(Some(Effect::Copy(
                    self.page_text().or_else(|| self.names()).ok_or("there is nothing to copy")?,
                )));
            }
            Meta::Save => {
                let table =
                    self.view().and_then(|view| Some(Saved::Table(view.kind().to_string(), view.listing.clone()?)));
                let page = || self.page_text().map(|text| Saved::Text("page".into(), text));
                return Ok(Some(Effect::Save(table.or_else(page).ok_or("there is nothing to save")?)));
            }
            Meta::Theme if argument.is_empty() => self.menu(Choosing::Theme, names(&self.preferences.themes, ""))?,
            Meta::Theme => return Ok(Some(Effect::LoadTheme(argument.to_owned()))),
            Meta::Context if self.is_acting() => return Err("wait for the running action to end first".into()),
            Meta::Context if argument.is_empty() => {
                self.menu(Choosing::Context, names(&self.preferences.contexts, self.cluster.raw()))?
            }
            Meta::Context => return Ok(self.depart(Departure::Switch(argument.to_owned()))),
            Meta::Mouse => {
                let mouse = &mut self.preferences.mouse;
                *mouse = if *mouse == Mouse::Captured { Mouse::Released } else { Mouse::Captured };
                return Ok(Some(Effect::SetMouse(*mouse)));
            }
            Meta::Suspend => return Ok(self.depart(Departure::Suspend)),
            Meta::Quit => return Ok(self.depart(Departure::Quit(Farewell::Clean))),
            Meta::QuitLeavingScreen => return Ok(self.depart(Departure::Quit(Farewell::LeavingScreen))),
        }
        Ok(None)
    }

    /// Whole and unwrapped.
    fn page_text(&self) -> Option<String> {
        match self.stack.last()? {
            Screen::Page(page) => {
                Some(page.content.paragraphs(self).iter().map(|paragraph| format!("{}\n", paragraph.text)).collect())
            }
            Screen::Log(view) => Some(view.text().iter().map(|line| format!("{line}\n")).collect()),
            Screen::Table(_) | Screen::Map(_) => None,
        }
    }

    /// Of the marked rows, or of the one under the cursor.
    fn names(&self) -> Option<String> {
        let view = self.view()?;
        let names: Vec<Text> = view.targets().iter().map(Subject::name).collect();
        match names.as_slice() {
            [] => Some(view.row()?.value(0).show(&self.clock())),
            _ => Some(names.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")),
        }
    }
}
