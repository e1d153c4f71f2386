//! Commands about the console itself.

use super::{Effect, Farewell, Handled, Saved};
use crate::console::command::Meta;
use crate::console::state::{Choosing, Console, Mouse, Purpose, Screen, Stay};
use crate::console::view::TableView;
use crate::model::event::Subject;
use crate::model::listing::value::Tone;
use crate::model::text::Text;

const STILL_RUNNING: &str = "An action is still running. Quit again to leave without knowing how it ends.";

impl Console {
    pub(super) fn meta(&mut self, meta: Meta, argument: &str) -> Handled {
        let names = |names: &[String], current: &str| {
            names.iter().map(|name| (name.as_str().into(), name == current)).collect()
        };
        match meta {
            Meta::Prompt => self.prompt(Purpose::Command, String::new()),
            Meta::Freeze => {
                self.frozen = self.frozen.is_none().then(|| (self.live.clone(), self.wall.now));
                self.views_mut().for_each(TableView::invalidate);
            }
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
            Meta::Context => return Ok(Some(Effect::SwitchContext(argument.to_owned()))),
            Meta::Mouse => {
                let mouse = &mut self.preferences.mouse;
                *mouse = if *mouse == Mouse::Captured { Mouse::Released } else { Mouse::Captured };
                return Ok(Some(Effect::SetMouse(*mouse)));
            }
            Meta::Quit => return self.quit(Farewell::Clean),
            Meta::QuitLeavingScreen => return self.quit(Farewell::LeavingScreen),
        }
        Ok(None)
    }

    fn is_acting(&self) -> bool {
        self.notices.iter().any(|notice| matches!(notice.stay, Stay::While(_)))
    }

    pub(super) fn quit(&mut self, farewell: Farewell) -> Handled {
        if self.is_acting() && !self.notices.iter().any(|notice| notice.text.raw() == STILL_RUNNING) {
            self.tell(Tone::Changing, STILL_RUNNING);
            return Ok(None);
        }
        Ok(Some(Effect::Quit(farewell)))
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
