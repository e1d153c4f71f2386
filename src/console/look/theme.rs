//! Themes: a style for each named role.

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

/// What each is for is in `docs/themes.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(strum::EnumIter, strum::Display), strum(serialize_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
pub enum Role {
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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Theme(BTreeMap<Role, Style>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemeFile {
    #[serde(default, rename = "version")]
    _version: Version,
    /// The built-in theme that supplies the roles left out.
    base: Option<String>,
    #[serde(default)]
    roles: BTreeMap<Role, Spec>,
}

/// Such as `bold #ffffff on blue`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Spec(Style);

impl TryFrom<String> for Spec {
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

#[derive(Debug, thiserror::Error)]
pub enum ThemeError {
    #[error("no theme is called `{name}`; there are {known}")]
    Unknown { name: Text, known: Text },
    #[error(transparent)]
    File(#[from] FileError),
}

impl Theme {
    /// The user's own theme of that name in `folder`, or else the built-in one.
    pub fn load(name: &str, folder: &Path) -> Result<Self, ThemeError> {
        let own = own_names(folder).into_iter().find(|own| own.eq_ignore_ascii_case(name.trim()));
        let Some(own) = own else { return Self::built_in(name, &names(folder)) };
        let file: ThemeFile = files::read_toml(&folder.join(format!("{own}.toml")))?;
        let base =
            Self::built_in(file.base.as_deref().unwrap_or("default"), &BUILT_IN.map(|(name, _)| name.to_owned()))?;
        Ok(base.with(file))
    }

    pub fn colorless() -> Result<Self, ThemeError> {
        Self::built_in("mono", &[])
    }

    fn built_in(name: &str, known: &[String]) -> Result<Self, ThemeError> {
        let wanted =
            name.trim().to_lowercase().replace("colour", "color").replace("monochrome", "mono").replace('-', "");
        let unknown = || ThemeError::Unknown { name: name.into(), known: known.join(", ").into() };
        let (name, text) = BUILT_IN.iter().find(|(name, _)| *name == wanted).ok_or_else(unknown)?;
        Ok(Self(BTreeMap::new()).with(files::parse_toml(text, Path::new(name))?))
    }

    fn with(mut self, file: ThemeFile) -> Self {
        self.0.extend(file.roles.into_iter().map(|(role, Spec(style))| (role, style)));
        self
    }

    pub fn style(&self, role: Role) -> Style {
        self.0.get(&role).copied().unwrap_or_default()
    }
}

fn own_names(folder: &Path) -> BTreeSet<String> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned())).collect()
}

/// The built-in themes, then the user's.
pub fn names(folder: &Path) -> Vec<String> {
    let own = own_names(folder).into_iter().filter(|own| BUILT_IN.iter().all(|(name, _)| name != own));
    BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).chain(own).collect()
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
        for role in Role::iter() {
            assert!(BUILT_IN.iter().all(|(name, _)| built_in(name).0.contains_key(&role)), "{role}");
            assert!(include_str!("../../../docs/themes.md").contains(&format!("| `{role}` |")), "{role}");
        }
    }

    #[test]
    fn words_are_legible_on_plain_and_on_selected_rows() {
        use Role::*;
        for name in ["dark", "light", "colorblind"] {
            let theme = built_in(name);
            for row in [Text, Selected] {
                for role in [Text, Muted, Cursor, Marked, Key, Good, Waiting, Changing, Held, Bad] {
                    let ink = luminance(theme.style(role).fg);
                    let paper = luminance(theme.style(row).bg);
                    let contrast = (ink.max(paper) + 0.05) / (ink.min(paper) + 0.05);
                    assert!(contrast >= 4.5, "{name}: {role} on {row} has a contrast of {contrast:.1}");
                }
            }
        }
    }

    #[test]
    fn the_default_keeps_to_the_terminals_colours_and_mono_has_none() {
        let is_own =
            |style: &Style| style.bg.is_none() && !matches!(style.fg, Some(Color::Rgb(..) | Color::Indexed(_)));
        assert!(built_in("default").0.values().all(is_own));
        assert!(built_in("Monochrome").0.values().all(|style| style.fg.is_none() && style.bg.is_none()));
        assert!(built_in("default").style(Role::Cursor).add_modifier.contains(Modifier::REVERSED));
    }

    #[test]
    fn a_version_1_theme_of_the_users_builds_on_its_base() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/themes-v1");
        let theme = Theme::load("Production", &folder).unwrap();
        assert_eq!(theme.style(Role::Focus), Style::new().bold().fg(Color::Red).bg(Color::Indexed(52)));
        assert_eq!(theme.style(Role::Text), built_in("dark").style(Role::Text));
        let unknown = Theme::load("neon", &folder).unwrap_err().to_string();
        assert_eq!(unknown, "no theme is called `neon`; there are default, dark, light, colorblind, mono, production");
    }
}
