//! Parses and prints the names of keys, and binds keys to commands.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::command::{BindingScope, Command, CommandSpec, Motion, TABLE};
use crate::model::text::Text;
use crate::settings::OneOrMany;

/// The keys that are written as a word in the settings and in the help.
const NAMED_KEYS: [(&str, KeyCode); 16] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("space", KeyCode::Char(' ')),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
];

/// A key together with its modifier. Shift is part of the character, and so has no variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keystroke {
    Plain(KeyCode),
    Control(KeyCode),
    Alt(KeyCode),
}

impl From<KeyEvent> for Keystroke {
    fn from(event: KeyEvent) -> Self {
        match event.code {
            // Terminals send the same byte for ctrl-4 and for ctrl-\.
            KeyCode::Char('4') if event.modifiers.contains(KeyModifiers::CONTROL) => Self::Control(KeyCode::Char('\\')),
            code if event.modifiers.contains(KeyModifiers::CONTROL) => Self::Control(code),
            code if event.modifiers.contains(KeyModifiers::ALT) => Self::Alt(code),
            code => Self::Plain(code),
        }
    }
}

impl FromStr for Keystroke {
    type Err = BindingError;

    fn from_str(text: &str) -> Result<Self, BindingError> {
        let code = |name: &str| match name.chars().collect::<Vec<_>>().as_slice() {
            [single] => Some(KeyCode::Char(*single)),
            _ => (NAMED_KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, code)| *code))
                .or_else(|| {
                    name.strip_prefix(['f', 'F'])?.parse().ok().filter(|n| (1..=12).contains(n)).map(KeyCode::F)
                }),
        };
        let text = text.trim();
        let lower = text.to_lowercase();
        let key = match lower.split_once(['-', '+']) {
            Some(("ctrl", rest)) => code(rest).map(Self::Control),
            Some(("alt", rest)) => code(rest).map(Self::Alt),
            _ => code(text).map(Self::Plain),
        };
        key.ok_or_else(|| BindingError::Key(text.into()))
    }
}

impl fmt::Display for Keystroke {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, code) = match self {
            Self::Plain(code) => ("", code),
            Self::Control(code) => ("ctrl-", code),
            Self::Alt(code) => ("alt-", code),
        };
        match (NAMED_KEYS.iter().find(|(_, known)| known == code), code) {
            (Some((name, _)), _) => write!(f, "{prefix}{name}"),
            (None, KeyCode::Char(character)) => write!(f, "{prefix}{character}"),
            (None, other) => write!(f, "{prefix}{}", other.to_string().to_lowercase()),
        }
    }
}

/// A mistake in the `[keys]` table of the settings.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BindingError {
    #[error("`{0}` is not a key; write one such as D, ctrl-x, alt-k, f5 or pgdn")]
    Key(Text),
    #[error("no command is called `{0}`; `schedtop config keys` lists them")]
    Command(Text),
    #[error("`{key}` is bound to both `{first}` and `{second}`; give one of them another key, or [] for none")]
    Clash { key: Keystroke, first: &'static str, second: &'static str },
}

/// The keys that are in force, each with the command that it runs.
#[derive(Clone, Debug)]
pub struct Bindings(Vec<(Keystroke, Command)>);

impl Bindings {
    /// The default keys, except that each command in `overrides` has the keys given there. A user's key wins over a
    /// default one, so that a command added by a later release cannot break their settings.
    pub fn new(overrides: &BTreeMap<String, OneOrMany>) -> Result<Self, BindingError> {
        let is_named = |name: &str, wanted: &str| wanted.trim().replace('_', "-").eq_ignore_ascii_case(name);
        if let Some(unknown) = overrides.keys().find(|wanted| !TABLE.iter().any(|spec| is_named(spec.name, wanted))) {
            return Err(BindingError::Command(unknown.as_str().into()));
        }
        let user_keys = |spec: &CommandSpec| overrides.iter().find(|(wanted, _)| is_named(spec.name, wanted));
        let mut bound = Vec::<(Keystroke, Command)>::new();
        for (spec, (_, keys)) in TABLE.iter().filter_map(|spec| Some((spec, user_keys(spec)?))) {
            for key in keys.all().iter().filter(|key| !key.is_empty()) {
                let key = key.parse()?;
                let clashes = |(other, command): &&(Keystroke, Command)| {
                    *other == key && overlap(command.scope(), spec.command.scope())
                };
                if let Some((_, first)) = bound.iter().find(clashes) {
                    return Err(BindingError::Clash { key, first: first.name(), second: spec.name });
                }
                bound.push((key, spec.command));
            }
        }
        for spec in TABLE.iter().filter(|spec| user_keys(spec).is_none()) {
            for key in spec.keys.split_whitespace() {
                let key = key.parse()?;
                // A user's key for one kind of screen leaves the default on the others. It wins by coming first.
                let replaces = |(other, command): &(Keystroke, Command)| {
                    *other == key && [BindingScope::Everywhere, spec.command.scope()].contains(&command.scope())
                };
                if !bound.iter().any(replaces) {
                    bound.push((key, spec.command));
                }
            }
        }
        Ok(Self(bound))
    }

    /// The command that `key` runs on a screen with the given scope.
    pub fn command(&self, key: Keystroke, scope: BindingScope) -> Option<Command> {
        self.0
            .iter()
            .find(|(bound, command)| *bound == key && overlap(command.scope(), scope))
            .map(|(_, command)| *command)
    }

    /// The motion that `key` is bound to, for use in menus and dialogs.
    pub fn motion(&self, key: Keystroke) -> Option<Motion> {
        if let Some(Command::Move(motion)) = self.command(key, BindingScope::Rows) { Some(motion) } else { None }
    }

    /// The names of all the keys that run `command`.
    pub fn keys(&self, command: Command) -> Vec<String> {
        self.0.iter().filter(|(_, bound)| *bound == command).map(|(key, _)| key.to_string()).collect()
    }

    /// What to tell the user to press for `command`: the first key that always runs it, or else `:name`.
    pub fn hint(&self, command: Command) -> String {
        let always_runs_it = |(key, bound): &&(Keystroke, Command)| {
            *bound == command && self.command(*key, command.scope()) == Some(command)
        };
        self.0.iter().find(always_runs_it).map_or_else(|| format!(":{}", command.name()), |(key, _)| key.to_string())
    }

    /// The key reference, in Markdown.
    pub fn reference(&self) -> String {
        let section = |specs: &[CommandSpec]| {
            let row = |spec: &CommandSpec| {
                let keys: Vec<_> = self.keys(spec.command).iter().map(|key| format!("`{key}`")).collect();
                format!("| {} | `{}` | {} |\n", keys.join(" "), spec.name, spec.help)
            };
            let title = specs.first().map_or("", |spec| spec.command.group());
            format!(
                "## {title}\n\n| Keys | Command | What it does |\n|---|---|---|\n{}",
                specs.iter().map(row).collect::<String>()
            )
        };
        TABLE.chunk_by(|a, b| a.command.group() == b.command.group()).map(section).collect::<Vec<_>>().join("\n")
    }
}

/// Whether some screen is in both scopes.
fn overlap(a: BindingScope, b: BindingScope) -> bool {
    a == b || a == BindingScope::Everywhere || b == BindingScope::Everywhere
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::command::Act;

    fn bindings(toml: &str) -> Result<Bindings, BindingError> {
        Bindings::new(&toml::from_str(toml).unwrap())
    }

    #[test]
    fn keys_can_be_moved_or_turned_off() {
        let bindings = bindings("Drain = 'Ctrl+X'\nkill = []\npage_down = ['f5', 'alt-j']").unwrap();
        let command = |key: &str| bindings.command(key.parse().unwrap(), BindingScope::Rows);
        assert_eq!([command("ctrl-x"), command("D"), command("K")], [Some(Command::Act(Act::Drain)), None, None]);
        assert_eq!(bindings.keys(Command::Move(Motion::PageDown)), ["f5", "alt-j"]);
    }

    #[test]
    fn a_key_given_to_another_command_is_taken_from_its_default() {
        let bindings = bindings("drain = 'W'").unwrap();
        assert_eq!(bindings.command("W".parse().unwrap(), BindingScope::Rows), Some(Command::Act(Act::Drain)));
        assert_eq!(bindings.hint(Command::named("write").unwrap()), ":write");
    }

    #[test]
    fn a_clash_or_a_misspelling_is_refused() {
        let error = |toml| bindings(toml).unwrap_err().to_string();
        assert!(error("kill = 'j'\ndown = 'j'").starts_with("`j` is bound to both `kill` and `down`"));
        assert!(error("kil = 'J'").starts_with("no command is called `kil`"));
        assert!(error("kill = 'hyper-k'").starts_with("`hyper-k` is not a key"));
    }

    #[test]
    fn no_default_key_is_lost_to_another_default() {
        let bindings = bindings("").unwrap();
        for spec in TABLE {
            for key in spec.keys.split_whitespace() {
                assert_eq!(bindings.command(key.parse().unwrap(), spec.command.scope()), Some(spec.command), "{key}");
            }
        }
    }

    #[test]
    fn a_key_for_logs_keeps_its_default_in_tables() {
        let bindings = bindings("wrap = 'q'").unwrap();
        let wrap = Command::named("wrap").unwrap();
        assert_eq!(bindings.command("q".parse().unwrap(), wrap.scope()), Some(wrap));
        assert_eq!(bindings.command("q".parse().unwrap(), BindingScope::Rows), Command::named("leave"));
    }

    #[test]
    fn the_manual_has_the_real_keys() {
        let reference = bindings("").unwrap().reference();
        assert!(
            include_str!("../../docs/keys.md").ends_with(&reference),
            "end docs/keys.md with `schedtop config keys`"
        );
    }
}
