//! Loads themes, which give a style to each named role.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

use crate::model::text::Text;
use crate::settings::files::{self, FileError, Version};

const BUILT_IN: [(&str, &str); 5] = [
    ("default", include_str!("../../../themes/default.toml")),
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("colorblind", include_str!("../../../themes/colorblind.toml")),
    ("mono", include_str!("../../../themes/mono.toml")),
];

/// The purpose of a piece of text or of a line, which a theme maps to a style. The names appear in users' theme files,
/// and `docs/themes.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(strum::EnumIter, strum::Display), strum(serialize_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
pub enum ThemeRole {
    Text,
    Muted,
    Border,
    Focus,
    Title,
    Heading,
    Key,
    Selected,
    Cursor,
    Marked,
    Good,
    Waiting,
    Changing,
    Held,
    Bad,
    Gauge,
    GaugeHigh,
    GaugeEmpty,
    Borrowed,
    Chart,
    Series1,
    Series2,
    Series3,
    Series4,
    Series5,
    Series6,
}

/// The colours that tell queues or priorities apart.
pub const SERIES_ROLES: [ThemeRole; 6] = {
    use ThemeRole::*;
    [Series1, Series2, Series3, Series4, Series5, Series6]
};

/// A style for each role.
#[derive(Clone, Debug, PartialEq)]
pub struct Theme(BTreeMap<ThemeRole, Style>);

/// The contents of a theme's TOML file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemeFile {
    #[serde(default, rename = "version")]
    _version: Version,
    /// The built-in theme that supplies the roles left out.
    base: Option<String>,
    #[serde(default)]
    roles: BTreeMap<ThemeRole, StyleSpec>,
}

/// A style as a theme file writes it, such as `bold #ffffff on blue`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct StyleSpec(Style);

impl TryFrom<String> for StyleSpec {
    type Error = String;

    fn try_from(spec: String) -> Result<Self, String> {
        let color = |word: &str| {
            let forms = "bold, dim, italic, underline, reverse, a colour's name, 0 to 255, or #rrggbb";
            word.parse::<Color>().map_err(|_| format!("`{word}` is not a style; use {forms}"))
        };
        let spec = spec.to_lowercase();
        let mut words = spec.split_whitespace();
        let mut style = Style::new();
        while let Some(word) = words.next() {
            style = match word {
                "bold" => style.add_modifier(Modifier::BOLD),
                "dim" => style.add_modifier(Modifier::DIM),
                "italic" => style.add_modifier(Modifier::ITALIC),
                "underline" => style.add_modifier(Modifier::UNDERLINED),
                "reverse" => style.add_modifier(Modifier::REVERSED),
                "on" => style.bg(color(words.next().unwrap_or("on"))?),
                name => style.fg(color(name)?),
            };
        }
        Ok(Self(style))
    }
}

/// Why a theme cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum ThemeError {
    #[error("no theme is called `{name}`; there are {known}")]
    Unknown { name: Text, known: Text },
    #[error(transparent)]
    File(#[from] FileError),
}

impl Theme {
    /// Loads the user's theme with this name from `folder`, or else the built-in one.
    pub fn load(name: &str, folder: &Path) -> Result<Self, ThemeError> {
        let user_theme =
            user_themes(folder).into_iter().find(|user_theme| user_theme.eq_ignore_ascii_case(name.trim()));
        let Some(user_theme) = user_theme else { return Self::built_in(name, &names(folder)) };
        let file: ThemeFile = files::read_toml(&folder.join(format!("{user_theme}.toml")))?;
        let base =
            Self::built_in(file.base.as_deref().unwrap_or("default"), &BUILT_IN.map(|(name, _)| name.to_owned()))?;
        Ok(base.overridden_by(file))
    }

    pub fn colorless() -> Result<Self, ThemeError> {
        Self::built_in("mono", &[])
    }

    /// Loads a built-in theme. `known` lists the names to suggest if there is none called `name`.
    fn built_in(name: &str, known: &[String]) -> Result<Self, ThemeError> {
        let wanted =
            name.trim().to_lowercase().replace("colour", "color").replace("monochrome", "mono").replace('-', "");
        let unknown = || ThemeError::Unknown { name: name.into(), known: known.join(", ").into() };
        let (name, text) = BUILT_IN.iter().find(|(name, _)| *name == wanted).ok_or_else(unknown)?;
        Ok(Self(BTreeMap::new()).overridden_by(files::parse_toml(text, Path::new(name))?))
    }

    /// Replaces the styles of the roles that `file` sets.
    fn overridden_by(mut self, file: ThemeFile) -> Self {
        self.0.extend(file.roles.into_iter().map(|(role, StyleSpec(style))| (role, style)));
        self
    }

    pub fn style(&self, role: ThemeRole) -> Style {
        self.0.get(&role).copied().unwrap_or_default()
    }
}

/// The names of the user's themes in `folder`.
fn user_themes(folder: &Path) -> BTreeSet<String> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned())).collect()
}

/// The names of all themes: the built-in ones, and then the user's.
pub fn names(folder: &Path) -> Vec<String> {
    let user_theme =
        user_themes(folder).into_iter().filter(|user_theme| BUILT_IN.iter().all(|(name, _)| name != user_theme));
    BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(user_theme).collect()
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    fn built_in(name: &str) -> Theme {
        Theme::built_in(name, &[]).unwrap()
    }

    /// WCAG's relative luminance.
    fn luminance(color: Option<Color>) -> f64 {
        let Some(Color::Rgb(red, green, blue)) = color else { panic!("{color:?} is not RGB") };
        let linear = |channel: u8| match f64::from(channel) / 255.0 {
            value @ ..=0.04045 => value / 12.92,
            value => ((value + 0.055) / 1.055).powf(2.4),
        };
        0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue)
    }

    #[test]
    fn every_theme_sets_every_role_and_every_role_is_documented() {
        for role in ThemeRole::iter() {
            assert!(BUILT_IN.iter().all(|(name, _)| built_in(name).0.contains_key(&role)), "{role}");
            assert!(include_str!("../../../docs/themes.md").contains(&format!("| `{role}` |")), "{role}");
        }
    }

    #[test]
    fn words_are_legible_on_plain_and_on_selected_rows() {
        use ThemeRole::*;
        for name in ["dark", "light", "colorblind"] {
            let theme = built_in(name);
            for row in [Text, Selected] {
                for role in [Text, Muted, Cursor, Marked, Key, Good, Waiting, Changing, Held, Bad] {
                    let foreground = luminance(theme.style(role).fg);
                    let background = luminance(theme.style(row).bg);
                    let contrast = (foreground.max(background) + 0.05) / (foreground.min(background) + 0.05);
                    assert!(contrast >= 4.5, "{name}: {role} on {row} has a contrast of {contrast:.1}");
                }
            }
        }
    }

    #[test]
    fn the_default_keeps_to_the_terminals_colours_and_mono_has_none() {
        let uses_terminal_colours =
            |style: &Style| style.bg.is_none() && !matches!(style.fg, Some(Color::Rgb(..) | Color::Indexed(_)));
        assert!(built_in("default").0.values().all(uses_terminal_colours));
        assert!(built_in("Monochrome").0.values().all(|style| style.fg.is_none() && style.bg.is_none()));
        assert!(built_in("default").style(ThemeRole::Cursor).add_modifier.contains(Modifier::REVERSED));
    }

    #[test]
    fn a_version_1_theme_of_the_users_builds_on_its_base() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/themes-v1");
        let theme = Theme::load("Production", &folder).unwrap();
        assert_eq!(theme.style(ThemeRole::Focus), Style::new().bold().fg(Color::Red).bg(Color::Indexed(52)));
        assert_eq!(theme.style(ThemeRole::Text), built_in("dark").style(ThemeRole::Text));
        let unknown = Theme::load("neon", &folder).unwrap_err().to_string();
        assert_eq!(unknown, "no theme is called `neon`; there are default, dark, light, colorblind, mono, production");
    }
}
