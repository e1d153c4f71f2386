//! Handles the controls of a simulation, and passes on those that apply to playback of the past.

use std::str::FromStr;

use crossterm::event::KeyCode;

use super::{CommandResult, ConsoleEffect};
use crate::console::command::{Command, PlayCommand};
use crate::console::keys::Keystroke;
use crate::console::state::{Console, HintState, InputMode, MenuKind};
use crate::console::table_view::TableView;
use crate::console::tour::Tour;
use crate::model::event::Subject;
use crate::model::node::NodeId;
use crate::model::simulation::{Control, DEMO_SCENARIO};

impl Console {
    pub(super) fn run_play_command(&mut self, play: PlayCommand, arguments: &str) -> CommandResult {
        let mut words = arguments.split_whitespace();
        let speed = if play == PlayCommand::Speed {
            parse_number(words.next().map(|word| word.trim_matches('x')))?
        } else {
            None
        };
        if play == PlayCommand::Speed && speed.is_none() {
            return Ok(self.ask_for_arguments(Command::Play(play)));
        }
        if self.past().is_some() {
            return self.control_playback(play, speed);
        }
        let simulation = self.live.simulation.as_ref().ok_or(match play.controls_time() {
            true => "a live cluster cannot be paused or sped up; rewind first, or freeze the view",
            false => "only a simulated cluster can do that",
        })?;
        let node = || match self.view().and_then(TableView::subject) {
            Some(Subject::Node(node)) => Ok(node),
            _ => Err("put the cursor on a node first"),
        };
        let control = match play {
            PlayCommand::Pause => Control::TogglePause,
            PlayCommand::Step => Control::Step,
            PlayCommand::Faster => Control::Speed(simulation.speed * 2.0),
            PlayCommand::Slower => Control::Speed(simulation.speed / 2.0),
            PlayCommand::Speed => Control::Speed(speed.unwrap_or(simulation.speed)),
            PlayCommand::Burst => {
                Control::Burst { priority: parse_number(words.next())?, tasks: parse_number(words.next())? }
            }
            PlayCommand::AddNode => Control::AddNode,
            PlayCommand::FailNode => {
                self.mode = InputMode::FailingNode(node()?);
                return Ok(None);
            }
            PlayCommand::Tour if self.can_tour() => {
                self.tour = Some(Tour::default());
                return Ok(self.advance_tour().pop());
            }
            PlayCommand::Tour => {
                return Err(format!("the tour is part of `schedtop demo`, on its scenario {DEMO_SCENARIO}").into());
            }
            PlayCommand::RestoreNode => Control::RestoreNode(node()?),
            PlayCommand::Scenario if arguments.is_empty() => {
                let items =
                    simulation.scenarios.iter().map(|name| (name.clone(), *name == simulation.scenario)).collect();
                return self.open_menu(MenuKind::Scenario, items).map(|()| None);
            }
            PlayCommand::Scenario => Control::SwitchScenario(arguments.into()),
            PlayCommand::Dismiss => {
                self.hint = HintState::Dismissed;
                return Ok(None);
            }
        };
        Ok(Some(ConsoleEffect::Control(control)))
    }

    pub(super) fn on_fail_node_key(&mut self, node: NodeId, key: Keystroke) -> Option<ConsoleEffect> {
        match key {
            Keystroke::Plain(KeyCode::Char('y' | 'Y')) => return Some(ConsoleEffect::Control(Control::FailNode(node))),
            Keystroke::Plain(KeyCode::Esc | KeyCode::Char('n' | 'N' | 'q')) => {}
            _ => self.mode = InputMode::FailingNode(node),
        }
        None
    }
}

/// Parses an optional numeric argument.
fn parse_number<T: FromStr>(word: Option<&str>) -> CommandResult<Option<T>> {
    word.map(|word| word.parse().map_err(|_| format!("`{word}` is not a valid number for this command").into()))
        .transpose()
}
