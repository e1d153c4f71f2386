//! The keys of a log.

use super::Handled;
use crate::console::command::LogCommand;
use crate::console::layout;
use crate::console::logview::{Lines, Position};
use crate::console::state::{Choosing, Console, Purpose, Screen};

impl Console {
    pub(super) fn steer_log(&mut self, command: LogCommand) -> Handled<()> {
        let area = layout::content(self);
        let Some(Screen::Log(view)) = self.stack.last_mut() else { return Err("open a task's log first".into()) };
        let top = view.top(area.width.into(), area.height.into());
        let here = if view.position == Position::Following { view.text().len() } else { top };
        match command {
            LogCommand::Search => self.prompt(Purpose::Search, String::new()),
            LogCommand::Next => {
                let found = view.matches().find(|line| *line > here).or(view.matches().next());
                view.position = Position::At(found.ok_or("no line matches")?);
            }
            LogCommand::Previous => {
                let found = view.matches().rfind(|line| *line < here).or(view.matches().next_back());
                view.position = Position::At(found.ok_or("no line matches")?);
            }
            LogCommand::Wrap => view.lines = if view.lines == Lines::Wrapped { Lines::Cut(0) } else { Lines::Wrapped },
            LogCommand::Follow => {
                view.position =
                    if view.position == Position::Following { Position::At(top) } else { Position::Following };
            }
            LogCommand::File => {
                let items = view
                    .log()
                    .iter()
                    .flat_map(|log| log.files.iter().map(|file| (file.clone(), *file == log.file)))
                    .collect();
                self.menu(Choosing::LogFile, items)?;
            }
        }
        Ok(())
    }
}
