//! How things are drawn: a theme for colours, and a set of characters.

pub mod glyphs;
pub mod theme;

use ratatui::style::Style;
use ratatui::text::Span;

use self::glyphs::Glyphs;
use self::theme::{Role, Theme};
use crate::listing::value::Tone;

#[derive(Clone)]
pub struct Look {
    pub theme: Theme,
    pub glyphs: &'static Glyphs,
}

impl Look {
    pub fn style(&self, role: Role) -> Style {
        self.theme.style(role)
    }

    pub fn span(&self, role: Role, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(role))
    }

    /// A word that stands out in a block of its colour.
    pub fn badge(&self, role: Role, word: &str) -> Span<'static> {
        Span::styled(format!(" {word} "), self.style(role).reversed().bold())
    }

    /// Joins `parts` with a dot between each.
    pub fn dotted(&self, parts: impl IntoIterator<Item = Span<'static>>) -> Vec<Span<'static>> {
        let dot = self.span(Role::Muted, format!(" {} ", self.glyphs.dot));
        parts.into_iter().flat_map(|part| [dot.clone(), part]).skip(1).collect()
    }

    /// Each tone has a sign as well as a colour.
    pub fn tone(&self, tone: Tone) -> (Role, &'static str) {
        let role = match tone {
            Tone::Bad => Role::Bad,
            Tone::Changing => Role::Changing,
            Tone::Held => Role::Held,
            Tone::Waiting => Role::Waiting,
            Tone::Good => Role::Good,
            Tone::Over => Role::Muted,
        };
        (role, self.glyphs.tones[tone as usize])
    }
}
