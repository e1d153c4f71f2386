//! From a command and the rows under it to an action, which then needs a dialog.

use std::time::Duration;

use super::{Effect, Handled};
use crate::console::command::{Act, Command};
use crate::console::state::{Console, Dialog, Mode};
use crate::model::action::{Action, DEFAULT_DEADLINE, Ending, NodeChange, QueueChange};
use crate::model::app::AppPriority;
use crate::model::event::Subject;
use crate::model::resources::Resources;
use crate::model::units;

impl Console {
    pub(super) fn act(&mut self, act: Act, arguments: &str) -> Handled {
        let view = self.view().ok_or("go back to a table, and put the cursor on a row")?;
        let targets = view.targets();
        let hidden = view.hidden_marks();
        let needs_arguments = matches!(
            (act, targets.as_slice()),
            (Act::MoveApp | Act::Priority, [Subject::App(_)]) | (Act::ResizeQueue, [Subject::Queue(_)])
        );
        if needs_arguments && arguments.is_empty() {
            return Ok(self.ask_for_arguments(Command::Act(act)));
        }
        Ok(Some(self.propose(action(act, &targets, arguments)?, hidden)))
    }

    pub(super) fn propose(&mut self, action: Action, hidden: usize) -> Effect {
        let ticket = self.ticket();
        self.mode =
            Mode::Dialog(Dialog { ticket, action: action.clone(), hidden, plan: None, typed: String::new(), top: 0 });
        Effect::Plan(ticket, action)
    }
}

fn action(act: Act, targets: &[Subject], arguments: &str) -> Handled<Action> {
    macro_rules! ids {
        ($variant:path) => {
            targets
                .iter()
                .filter_map(|target| if let $variant(id) = target { Some(id.clone()) } else { None })
                .collect()
        };
    }
    let node = |change, reason: &str| Action::Node {
        nodes: ids!(Subject::Node),
        change,
        reason: (!reason.is_empty()).then(|| reason.into()),
    };
    Ok(match (act, targets) {
        (Act::Disable, [Subject::Node(_), ..]) => node(NodeChange::Disable, arguments),
        (Act::Drain, [Subject::Node(_), ..]) => {
            let (deadline, reason) = deadline_and_reason(arguments)?;
            node(NodeChange::Drain { deadline }, reason)
        }
        (Act::Enable, [Subject::Node(_), ..]) => node(NodeChange::Enable { size: size(arguments)? }, ""),
        (Act::Disable | Act::Drain | Act::Enable, _) => return Err("put the cursor on a node first".into()),
        (Act::Kill | Act::Preempt | Act::StopQueue | Act::StartQueue, _) if !arguments.is_empty() => {
            return Err("this takes no arguments: it acts on the marked rows, or on the one under the cursor".into());
        }
        (Act::Kill, [Subject::App(_), ..]) => Action::KillApps(ids!(Subject::App)),
        (Act::Kill, [Subject::Task(_), ..]) => Action::Task { tasks: ids!(Subject::Task), ending: Ending::Kill },
        (Act::Kill, _) => return Err("put the cursor on an app or a task first".into()),
        (Act::Preempt, [Subject::Task(_), ..]) => Action::Task { tasks: ids!(Subject::Task), ending: Ending::Preempt },
        (Act::Preempt, _) => return Err("put the cursor on a task first: enter lists those of an app or a node".into()),
        (Act::MoveApp, [Subject::App(app)]) => Action::MoveApp { app: app.clone(), queue: arguments.into() },
        (Act::Priority, [Subject::App(app)]) => {
            let priority = arguments.parse().map_err(|_| format!("`{arguments}` is not a whole number"))?;
            Action::Reprioritise { app: app.clone(), priority: AppPriority(priority) }
        }
        (Act::MoveApp | Act::Priority, _) => {
            return Err("this takes one app: put the cursor on it, with no others marked".into());
        }
        (Act::StopQueue, [Subject::Queue(key)]) => Action::Queue { queue: key.path.clone(), change: QueueChange::Stop },
        (Act::StartQueue, [Subject::Queue(key)]) => {
            Action::Queue { queue: key.path.clone(), change: QueueChange::Start }
        }
        (Act::ResizeQueue, [Subject::Queue(key)]) if key.partition.is_default() => {
            Action::Queue { queue: key.path.clone(), change: shares(arguments) }
        }
        (Act::ResizeQueue, [Subject::Queue(_)]) => {
            return Err("only a queue's share of the default partition can be resized".into());
        }
        (Act::StopQueue | Act::StartQueue | Act::ResizeQueue, _) => {
            return Err("put the cursor on a queue first".into());
        }
    })
}

fn deadline_and_reason(arguments: &str) -> Handled<(Duration, &str)> {
    if !arguments.starts_with(|c: char| c.is_ascii_digit()) {
        return Ok((DEFAULT_DEADLINE, arguments));
    }
    let (deadline, reason) = arguments.split_once(' ').unwrap_or((arguments, ""));
    let deadline =
        humantime::parse_duration(deadline).map_err(|_| format!("`{deadline}` is not a duration such as 10m"))?;
    Ok((deadline, reason.trim()))
}

fn size(arguments: &str) -> Handled<Option<Resources>> {
    let given = arguments
        .rsplit_once(' ')
        .and_then(|(memory, cores)| Some(Resources::new(units::parse_memory(memory)? as i64, cores.parse().ok()?)));
    if given.is_none() && !arguments.is_empty() {
        Err("give the memory and the cores, such as `enable 128GiB 32`".into())
    } else {
        Ok(given)
    }
}

/// `40 max=80 adhoc=40`.
fn shares(arguments: &str) -> QueueChange {
    let mut capacity = None;
    let mut maximum = None;
    let mut siblings = Vec::new();
    for word in arguments.split_whitespace() {
        match word.split_once('=').filter(|_| !word.starts_with('[')) {
            None => capacity = Some(word.into()),
            Some(("max", value)) => maximum = Some(value.into()),
            Some((queue, value)) => siblings.push((queue.into(), value.into())),
        }
    }
    QueueChange::Resize { capacity, maximum, siblings }
}
