//! The console's appearance: a theme for its colours, and a set of characters.

pub mod glyphs;
pub mod theme;

use ratatui::style::Style;
use ratatui::text::Span;

use self::glyphs::Glyphs;
use self::theme::{Theme, ThemeRole};
use crate::listing::value::Tone;

/// The theme and the characters that are in use, with helpers that make styled text.
#[derive(Clone)]
pub struct LookAndFeel {
    pub theme: Theme,
    pub glyphs: &'static Glyphs,
}

impl LookAndFeel {
    pub fn style(&self, role: ThemeRole) -> Style {
        self.theme.style(role)
    }

    pub fn span(&self, role: ThemeRole, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(role))
    }

    /// A word that stands out in a block of its colour.
    pub fn badge(&self, role: ThemeRole, word: &str) -> Span<'static> {
        Span::styled(format!(" {word} "), self.style(role).reversed().bold())
    }

    /// Joins `parts` with a dot between each.
    pub fn dotted(&self, parts: impl IntoIterator<Item = Span<'static>>) -> Vec<Span<'static>> {
        let dot = self.span(ThemeRole::Muted, format!(" {} ", self.glyphs.dot));
        parts.into_iter().flat_map(|part| [dot.clone(), part]).skip(1).collect()
    }

    /// The role and the sign for `tone`. Each tone has a sign so that it can be told apart without colour.
    pub fn tone(&self, tone: Tone) -> (ThemeRole, &'static str) {
        let role = match tone {
            Tone::Bad => ThemeRole::Bad,
            Tone::Changing => ThemeRole::Changing,
            Tone::Held => ThemeRole::Held,
            Tone::Waiting => ThemeRole::Waiting,
            Tone::Good => ThemeRole::Good,
            Tone::Over => ThemeRole::Muted,
        };
        (role, self.glyphs.tones[tone as usize])
    }
}
