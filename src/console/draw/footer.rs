//! The bottom line: the keys that apply here, or the prompt.

use ratatui::text::{Line, Span};

use super::Scene;
use super::cells::{self, spans_width, whole_groups};
use crate::console::command::{Act, Command, Go, LogCommand, Meta, Motion, Play, Rewind, Shape, TABLE, Way};
use crate::console::look::theme::Role;
use crate::console::state::{Mode, Prompt, Purpose, Screen};
use crate::console::update::completions;
use crate::console::view::TableView;
use crate::listing::topics::TopicKind;
use crate::model::action::{Access, Verb};
use crate::model::event::Subject;
use crate::model::simulation::Pace;
use crate::model::text::Text;

pub(super) fn line(scene: &Scene, width: usize) -> Line<'static> {
    if let Mode::Prompt(typed) = &scene.console.mode {
        return prompt(scene, typed, width);
    }
    let hint = |command: Command| {
        let key = |command| scene.console.preferences.bindings.keys(command).into_iter().next();
        let (partner, label) = label(scene, command);
        let key = [Some(key(command)?), partner.and_then(key)].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Some(vec![scene.look.span(Role::Key, format!(" {key}")), scene.look.span(Role::Muted, format!(" {label} "))])
    };
    let help = hint(Command::Go(Go::Help)).unwrap_or_default();
    let mut spans =
        whole_groups(commands(scene).into_iter().filter_map(hint), width.saturating_sub(spans_width(&help)));
    spans.push(Span::raw(" ".repeat(width.saturating_sub(spans_width(&spans) + spans_width(&help)))));
    spans.into_iter().chain(help).collect()
}

/// Most useful first, since the last are left out where there is no room.
fn commands(scene: &Scene) -> Vec<Command> {
    use Command::{Console, Log, Move};
    let console = scene.console;
    let back = Command::Go(Go::Back);
    let filter = Command::Shape(Shape::Filter);
    let view = |kind| Command::Go(Go::View(kind));
    let steps = [Rewind::Seconds, Rewind::Minute, Rewind::Event, Rewind::Highlight];
    let steps = steps.map(|step| Command::Rewind(step(Way::Back)));
    let (first, last) = match console.stack.last() {
        Some(Screen::Page(_)) => {
            let steps = steps.into_iter().filter(|_| console.past().is_some());
            return [back, Console(Meta::Copy), Console(Meta::Save)].into_iter().chain(steps).collect();
        }
        Some(Screen::Log(_)) => {
            let own = [LogCommand::Follow, LogCommand::Wrap, LogCommand::Search, LogCommand::Next, LogCommand::File];
            return [back].into_iter().chain(own.map(Log)).chain([Console(Meta::Save)]).collect();
        }
        Some(Screen::Map(_)) => (back, vec![Command::Shape(Shape::Variant), filter, Command::Shape(Shape::Mark)]),
        Some(Screen::Table(_)) => {
            (back, vec![filter, Command::Shape(Shape::Sort), Command::Shape(Shape::Mark), Command::Go(Go::Details)])
        }
        None => {
            (Move(Motion::NextPane), vec![view(TopicKind::Apps), view(TopicKind::Users), Command::Go(Go::Map), filter])
        }
    };
    let own = console.view().map(|view| for_row(scene, view)).unwrap_or_default();
    let rewind = Command::Rewind(Rewind::Seconds(Way::Back));
    let play = [Play::Pause, Play::Burst, Play::Scenario].map(Command::Play);
    let commands = match (console.past(), &console.live.simulation) {
        (Some(_), _) => {
            let pace = [Play::Pause, Play::Faster].map(Command::Play);
            [&steps[..], &pace, &[Command::Rewind(Rewind::Seek)], &own, &[first, Command::Go(Go::Open)]].concat()
        }
        (None, Some(_)) => [&[first, Command::Go(Go::Open)][..], &own, &[rewind], &play].concat(),
        (None, None) => [&[first, Command::Go(Go::Open)][..], &own, &[rewind]].concat(),
    };
    commands.into_iter().chain(last).chain([Console(Meta::Prompt)]).collect()
}

/// The command that goes the other way, if one shares this hint, and the hint's word.
fn label(scene: &Scene, command: Command) -> (Option<Command>, &'static str) {
    let console = scene.console;
    let simulated = console.live.simulation.as_ref().map(|simulation| simulation.pace);
    let forward = |step: fn(Way) -> Rewind| Some(Command::Rewind(step(Way::Forward)));
    match (command, console.past().map(|past| past.pace).or(simulated)) {
        (Command::Play(Play::Pause), Some(Pace::Paused)) => (None, "play"),
        (Command::Play(Play::Faster), _) => (Some(Command::Play(Play::Slower)), "speed"),
        (Command::Rewind(Rewind::Seconds(_)), _) if console.past().is_some() => (forward(Rewind::Seconds), "10 s"),
        (Command::Rewind(Rewind::Minute(_)), _) => (forward(Rewind::Minute), "1 min"),
        (Command::Rewind(Rewind::Event(_)), _) => (forward(Rewind::Event), "event"),
        (Command::Rewind(Rewind::Highlight(_)), _) => (forward(Rewind::Highlight), "jump"),
        (Command::Move(Motion::NextPane), _) => (None, "pane"),
        _ => (None, command.name()),
    }
}

/// Only the actions that the source has, and none when it is read-only or in the past.
fn for_row(scene: &Scene, view: &TableView) -> Vec<Command> {
    let (look, acts): (Go, &[(Act, Verb)]) = match view.subject() {
        Some(Subject::Node(_)) => {
            (Go::Why, &[(Act::Drain, Verb::Drain), (Act::Disable, Verb::Disable), (Act::Enable, Verb::Enable)])
        }
        Some(Subject::Task(_)) if scene.snapshot.simulation.is_some() => {
            (Go::Why, &[(Act::Kill, Verb::KillTask), (Act::Preempt, Verb::PreemptTask)])
        }
        Some(Subject::Task(_)) => (Go::Logs, &[(Act::Kill, Verb::KillTask), (Act::Preempt, Verb::PreemptTask)]),
        Some(Subject::App(_)) => {
            (Go::Why, &[(Act::Kill, Verb::KillApp), (Act::MoveApp, Verb::MoveApp), (Act::Priority, Verb::Reprioritise)])
        }
        Some(Subject::Queue(_)) => (
            Go::Why,
            &[
                (Act::StopQueue, Verb::StopQueue),
                (Act::StartQueue, Verb::StartQueue),
                (Act::ResizeQueue, Verb::ResizeQueue),
            ],
        ),
        _ => (Go::Why, &[]),
    };
    let is_offered = |verb: &Verb| {
        scene.console.access == Access::ReadWrite
            && scene.console.past().is_none()
            && scene.snapshot.cluster.get().is_some_and(|cluster| cluster.verbs.contains(verb))
    };
    [Command::Go(look)]
        .into_iter()
        .chain(acts.iter().filter(|(_, verb)| is_offered(verb)).map(|(act, _)| Command::Act(*act)))
        .collect()
}

fn prompt(scene: &Scene, prompt: &Prompt, width: usize) -> Line<'static> {
    let look = scene.look;
    let typed = Text::from(prompt.input.value()).to_string();
    let room = width * 2 / 3;
    // A long line scrolls, so that the cursor stays in view.
    let hidden = prompt.input.cursor().saturating_sub(room);
    let mut visible = typed.chars().skip(hidden).take(room);
    let before_cursor: String = visible.by_ref().take(prompt.input.cursor() - hidden).collect();
    let sign = if prompt.purpose == Purpose::Command { " :" } else { " /" };
    let mut spans = vec![
        look.span(Role::Key, sign),
        Span::raw(before_cursor),
        look.span(Role::Focus, look.glyphs.cursor),
        Span::raw(visible.collect::<String>()),
        Span::raw("  "),
    ];
    let candidates = completions(scene.console, prompt).join(" ");
    let usage = typed.split_once(' ').and_then(|(name, _)| TABLE.iter().find(|spec| spec.name == name));
    let (role, aside) = match (&prompt.error, prompt.purpose, usage) {
        (Some(error), ..) => (Role::Changing, error.to_string()),
        (_, Purpose::Filter, _) if typed.is_empty() => {
            (Role::Muted, format!("a word, a regex, !not, or a column: {candidates}"))
        }
        (_, Purpose::Command, Some(spec)) if candidates.is_empty() => (Role::Muted, spec.help.replace('`', "")),
        _ => (Role::Muted, candidates),
    };
    spans.push(look.span(role, cells::clip(look, &aside, width.saturating_sub(spans_width(&spans)))));
    spans.into()
}
