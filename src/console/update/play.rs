//! The controls of a simulation.

use std::str::FromStr;

use super::{Effect, Handled};
use crate::console::command::{Command, Play};
use crate::console::state::{Choosing, Console, Hint};
use crate::console::view::TableView;
use crate::model::event::Subject;
use crate::model::simulation::Control;

impl Console {
    pub(super) fn play(&mut self, play: Play, arguments: &str) -> Handled {
        let mut words = arguments.split_whitespace();
        let speed = if play == Play::Speed { number(words.next().map(|word| word.trim_matches('x')))? } else { None };
        if play == Play::Speed && speed.is_none() {
            return Ok(self.ask_for_arguments(Command::Play(play)));
        }
        if self.past().is_some() {
            return self.pace_the_past(play, speed);
        }
        let simulation = self.live.simulation.as_ref().ok_or(match play.is_pace() {
            true => "the present cannot be paced; rewind first, or freeze the view",
            false => "only a simulated cluster can do that",
        })?;
        let node = || match self.view().and_then(TableView::subject) {
            Some(Subject::Node(node)) => Ok(node),
            _ => Err("put the cursor on a node first"),
        };
        let control = match play {
            Play::Pause => Control::TogglePause,
            Play::Step => Control::Step,
            Play::Faster => Control::Speed(simulation.speed * 2.0),
            Play::Slower => Control::Speed(simulation.speed / 2.0),
            Play::Speed => Control::Speed(speed.unwrap_or(simulation.speed)),
            Play::Burst => Control::Burst { priority: number(words.next())?, tasks: number(words.next())? },
            Play::AddNode => Control::AddNode,
            Play::FailNode => Control::FailNode(node()?),
            Play::RestoreNode => Control::RestoreNode(node()?),
            Play::Scenario if arguments.is_empty() => {
                let items =
                    simulation.scenarios.iter().map(|name| (name.clone(), *name == simulation.scenario)).collect();
                return self.menu(Choosing::Scenario, items).map(|()| None);
            }
            Play::Scenario => Control::SwitchScenario(arguments.into()),
            Play::Dismiss => {
                self.hint = Hint::Dismissed;
                return Ok(None);
            }
        };
        Ok(Some(Effect::Steer(control)))
    }
}

fn number<T: FromStr>(word: Option<&str>) -> Handled<Option<T>> {
    word.map(|word| word.parse().map_err(|_| format!("`{word}` is not a number that fits here").into())).transpose()
}
