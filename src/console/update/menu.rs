//! Choosing from a list.

use crossterm::event::KeyCode;

use super::shape::sort_by;
use super::{Effect, Handled};
use crate::console::keys::Key;
use crate::console::logview::LogView;
use crate::console::state::{Choosing, Console, Departure, Menu, Mode, Screen};
use crate::console::view::Columns;
use crate::model::log::LogRequest;
use crate::model::simulation::Control;
use crate::model::text::Text;

impl Console {
    pub(super) fn menu(&mut self, choosing: Choosing, items: Vec<(Text, bool)>) -> Handled<()> {
        if items.is_empty() {
            return Err(format!("there is no {} to choose", choosing.to_string().to_lowercase()).into());
        }
        let index = items.iter().position(|(_, is_in_force)| *is_in_force).unwrap_or(0);
        self.mode = Mode::Menu(Menu { choosing, items, index });
        Ok(())
    }

    pub(super) fn choose(&mut self, mut menu: Menu, key: Key) -> Option<Effect> {
        match (key, menu.choosing) {
            (Key::Plain(KeyCode::Esc | KeyCode::Char('q')), _) | (Key::Plain(KeyCode::Enter), Choosing::Columns) => {
                return None;
            }
            (Key::Plain(KeyCode::Char(' ')), Choosing::Columns) => {
                menu.items[menu.index].1 ^= true;
                let chosen: Vec<_> = (0..menu.items.len()).filter(|at| menu.items[*at].1).collect();
                self.view_mut()?.columns = if chosen.is_empty() { Columns::Usual } else { Columns::Chosen(chosen) };
            }
            (Key::Plain(KeyCode::Enter | KeyCode::Char(' ')), _) => return self.take(&menu),
            _ => {
                let motion = self.preferences.bindings.motion(key);
                menu.index = motion.map_or(menu.index, |motion| motion.apply(menu.index, menu.items.len() - 1, 10));
            }
        }
        self.mode = Mode::Menu(menu);
        None
    }

    fn take(&mut self, menu: &Menu) -> Option<Effect> {
        let (item, _) = menu.items.get(menu.index)?;
        match menu.choosing {
            Choosing::Theme => return Some(Effect::LoadTheme(item.raw().to_owned())),
            Choosing::Context => return self.depart(Departure::Switch(item.raw().to_owned())),
            Choosing::Scenario => return Some(Effect::Steer(Control::SwitchScenario(item.clone()))),
            Choosing::Sort => match menu.index.checked_sub(1) {
                Some(column) => sort_by(self.view_mut()?, column),
                None => self.view_mut()?.set_sort(None),
            },
            Choosing::LogFile => {
                if let Some(Screen::Log(view)) = self.stack.last_mut() {
                    *view = LogView::new(LogRequest { file: Some(item.clone()), ..view.request.clone() });
                }
            }
            Choosing::Columns => {}
        }
        None
    }
}
