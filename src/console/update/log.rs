//! Handles the commands for a task's log: searching, wrapping, following and choosing a file.

use super::CommandResult;
use crate::console::command::LogCommand;
use crate::console::layout;
use crate::console::log_view::{LineWrapping, LogPosition};
use crate::console::state::{Console, MenuKind, PromptKind, Screen};

impl Console {
    pub(super) fn run_log_command(&mut self, command: LogCommand) -> CommandResult<()> {
        let area = layout::content(self);
        let Some(Screen::Log(view)) = self.stack.last_mut() else { return Err("open a task's log first".into()) };
        let top = view.top(area.width.into(), area.height.into());
        let current_line = if view.position == LogPosition::Following { view.text().len() } else { top };
        match command {
            LogCommand::Search => self.open_prompt(PromptKind::Search, String::new()),
            LogCommand::Next => {
                let found = view.matches().find(|line| *line > current_line).or(view.matches().next());
                view.position = LogPosition::At(found.ok_or("no line matches")?);
            }
            LogCommand::Previous => {
                let found = view.matches().rfind(|line| *line < current_line).or(view.matches().next_back());
                view.position = LogPosition::At(found.ok_or("no line matches")?);
            }
            LogCommand::Wrap => {
                view.wrapping =
                    if view.wrapping == LineWrapping::Wrapped { LineWrapping::Cut(0) } else { LineWrapping::Wrapped }
            }
            LogCommand::Follow => {
                view.position =
                    if view.position == LogPosition::Following { LogPosition::At(top) } else { LogPosition::Following };
            }
            LogCommand::File => {
                let items = view
                    .log()
                    .iter()
                    .flat_map(|log| log.files.iter().map(|file| (file.clone(), *file == log.file)))
                    .collect();
                self.open_menu(MenuKind::LogFile, items)?;
            }
        }
        Ok(())
    }
}
