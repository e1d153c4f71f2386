//! The line at the bottom: commands, filters and searches.

use crossterm::event::KeyCode;
use tui_input::{Input, InputRequest};

use super::Effect;
use crate::console::command::{Act, Command, LogCommand, Meta, Play, Shape, TABLE};
use crate::console::keys::Key;
use crate::console::state::{Console, Mode, Prompt, Purpose, Screen};
use crate::model::queue::QueueKind;
use crate::model::text::Text;

const LONGEST: usize = 500;

impl Console {
    pub(super) fn prompt(&mut self, purpose: Purpose, text: String) {
        self.mode = Mode::Prompt(Prompt { purpose, input: Input::new(text), error: None });
    }

    /// Opens the line with `command` typed, for the user to add its arguments.
    pub(super) fn ask_for_arguments(&mut self, command: Command) -> Option<Effect> {
        self.prompt(Purpose::Command, format!("{} ", command.name()));
        None
    }

    pub(super) fn paste(&mut self, text: &str) {
        match std::mem::replace(&mut self.mode, Mode::Browse) {
            Mode::Prompt(mut prompt) => {
                for character in Text::from(text).to_string().trim().chars().take(LONGEST) {
                    edit(&mut prompt.input, InputRequest::InsertChar(character));
                }
                self.edited(prompt);
            }
            other => self.mode = other,
        }
    }

    pub(super) fn type_in(&mut self, mut prompt: Prompt, key: Key) -> Option<Effect> {
        match key {
            Key::Plain(KeyCode::Enter) => return self.submit(prompt),
            Key::Plain(KeyCode::Esc) => {
                self.edited(Prompt { input: Input::default(), ..prompt });
                self.mode = Mode::Browse;
                return None;
            }
            Key::Plain(KeyCode::Tab) => {
                let line = completed(prompt.input.value(), &completions(self, &prompt));
                prompt.input = Input::new(line);
            }
            other => editing_request(other).into_iter().for_each(|request| edit(&mut prompt.input, request)),
        }
        self.edited(prompt);
        None
    }

    /// Filters and searches apply as they are typed.
    fn edited(&mut self, mut prompt: Prompt) {
        prompt.error = None;
        match (prompt.purpose, self.stack.last_mut()) {
            (Purpose::Search, Some(Screen::Log(log))) => log.search = prompt.input.value().to_lowercase(),
            (Purpose::Filter, _) => {
                let refused = self.view_mut().and_then(|view| view.set_filter(prompt.input.value()).err());
                prompt.error = refused.map(|error| error.to_string().into());
            }
            _ => {}
        }
        self.mode = Mode::Prompt(prompt);
    }

    fn submit(&mut self, mut prompt: Prompt) -> Option<Effect> {
        let (name, arguments) = split(prompt.input.value());
        match (prompt.purpose, Command::named(name)) {
            (Purpose::Search, _) if !name.is_empty() => return self.run(Command::Log(LogCommand::Previous), ""),
            (Purpose::Command, Some(command)) if !name.is_empty() => return self.run(command, arguments),
            (Purpose::Command, _) if !name.is_empty() => {
                prompt.error = Some(format!("no command is called `{name}`; tab completes, and ? lists them").into());
            }
            _ if prompt.error.is_none() => return None,
            _ => {}
        }
        self.mode = Mode::Prompt(prompt);
        None
    }
}

fn split(line: &str) -> (&str, &str) {
    line.trim().split_once(' ').map_or((line.trim(), ""), |(name, arguments)| (name, arguments.trim()))
}

fn word_start(text: &str) -> usize {
    text.rfind(' ').map_or(0, |space| space + 1)
}

/// What the word being typed could become.
pub fn completions(console: &Console, prompt: &Prompt) -> Vec<String> {
    let start = word_start(prompt.input.value());
    let snapshot = &console.live;
    let columns =
        || console.view().iter().flat_map(|view| view.kind().columns()).map(|column| column.name.to_owned()).collect();
    let mut words: Vec<String> = match (prompt.purpose, Command::named(split(prompt.input.value()).0)) {
        (Purpose::Search, _) => Vec::new(),
        (Purpose::Filter, _) => columns(),
        _ if start == 0 => {
            TABLE.iter().filter(|spec| console.offers(spec.command)).map(|spec| spec.name.to_owned()).collect()
        }
        (_, Some(Command::Shape(Shape::Sort | Shape::Filter))) => columns(),
        (_, Some(Command::Console(Meta::Theme))) => console.preferences.themes.clone(),
        (_, Some(Command::Console(Meta::Context))) => console.preferences.contexts.clone(),
        (_, Some(Command::Play(Play::Scenario))) => {
            snapshot.simulation.iter().flat_map(|simulation| &simulation.scenarios).map(ToString::to_string).collect()
        }
        (_, Some(Command::Act(Act::MoveApp))) => {
            let leaves =
                snapshot.queues.iter().filter(|queue| queue.kind == QueueKind::Leaf && queue.partition.is_default());
            leaves.map(|queue| queue.path.to_string()).collect()
        }
        _ => Vec::new(),
    };
    words.retain(|word| word.starts_with(&prompt.input.value()[start..]));
    words
}

/// `line`, with its last word extended as far as all of `candidates` agree.
fn completed(line: &str, candidates: &[String]) -> String {
    let Some(first) = candidates.first() else { return line.to_owned() };
    let ends = first.char_indices().map(|(at, c)| at + c.len_utf8());
    let shared =
        ends.take_while(|end| candidates.iter().all(|word| word.starts_with(&first[..*end]))).last().unwrap_or(0);
    format!("{}{}", &line[..word_start(line)], &first[..shared])
}

/// What a key does to the line. The keys are those of a shell.
fn editing_request(key: Key) -> Option<InputRequest> {
    Some(match key {
        Key::Plain(KeyCode::Char(character)) => InputRequest::InsertChar(character),
        Key::Plain(KeyCode::Backspace) | Key::Control(KeyCode::Char('h')) => InputRequest::DeletePrevChar,
        Key::Plain(KeyCode::Delete) | Key::Control(KeyCode::Char('d')) => InputRequest::DeleteNextChar,
        Key::Control(KeyCode::Char('w')) => InputRequest::DeletePrevWord,
        Key::Control(KeyCode::Char('k')) => InputRequest::DeleteTillEnd,
        Key::Control(KeyCode::Char('u')) => InputRequest::DeleteLine,
        Key::Plain(KeyCode::Left) | Key::Control(KeyCode::Char('b')) => InputRequest::GoToPrevChar,
        Key::Plain(KeyCode::Right) | Key::Control(KeyCode::Char('f')) => InputRequest::GoToNextChar,
        Key::Control(KeyCode::Left) | Key::Alt(KeyCode::Char('b')) => InputRequest::GoToPrevWord,
        Key::Control(KeyCode::Right) | Key::Alt(KeyCode::Char('f')) => InputRequest::GoToNextWord,
        Key::Plain(KeyCode::Home) | Key::Control(KeyCode::Char('a')) => InputRequest::GoToStart,
        Key::Plain(KeyCode::End) | Key::Control(KeyCode::Char('e')) => InputRequest::GoToEnd,
        _ => return None,
    })
}

fn edit(input: &mut Input, request: InputRequest) {
    let is_full = input.value().chars().count() >= LONGEST;
    if !(is_full && matches!(request, InputRequest::InsertChar(_))) {
        input.handle(request);
    }
}
