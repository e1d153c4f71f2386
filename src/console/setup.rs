//! Checks the user's settings before the console takes the screen.

use anyhow::Context;

use super::keys::Bindings;
use super::look::Look;
use super::look::glyphs::{ASCII, UNICODE};
use super::look::theme::{self, Theme, ThemeError};
use super::state::{Mouse, Preferences};
use crate::listing::column;
use crate::session::target::Choice;
use crate::settings::paths::Paths;
use crate::settings::{Color, Settings};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Console")]
pub struct Appearance {
    /// default, dark, light, colorblind, mono, or one of your own
    #[arg(long, global = true, value_name = "NAME")]
    pub theme: Option<String>,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN")]
    pub color: Option<Color>,
    /// Draw with ASCII characters only
    #[arg(long, global = true)]
    pub ascii: bool,
    /// Capture the mouse
    #[arg(long, global = true)]
    pub mouse: bool,
}

/// What the console needs in order to start, and to open another context later.
#[derive(Clone)]
pub struct Setup {
    pub settings: Settings,
    pub paths: Paths,
    pub choice: Choice,
    pub appearance: Appearance,
}

impl Setup {
    /// `--theme` comes first, then the context's theme, then the settings'. `NO_COLOR` comes before
    /// all but the flag, unless `color` says otherwise.
    pub(super) fn theme(&self, of_context: Option<&str>) -> Result<Theme, ThemeError> {
        let flag = self.appearance.theme.as_deref();
        let chosen = Theme::load(
            flag.or(of_context).or(self.settings.theme.as_deref()).unwrap_or("default"),
            &self.paths.themes(),
        )?;
        let is_unwanted = match self.appearance.color.unwrap_or(self.settings.color) {
            Color::Auto => flag.is_none() && std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()),
            Color::Always => false,
            Color::Never => true,
        };
        if is_unwanted { Theme::colorless() } else { Ok(chosen) }
    }

    pub(super) fn preferences(&self, theme_of_context: Option<&str>) -> anyhow::Result<Preferences> {
        let settings = &self.settings;
        let in_table = |table: &str| format!("in [{table}] of {}", self.paths.settings().display());
        let columns = settings.columns.iter().filter(|(_, names)| !names.is_empty()).map(|(kind, names)| {
            let chosen = names.iter().map(|name| column::find(&kind.columns(), name)).collect::<Result<_, _>>();
            Ok((*kind, chosen.with_context(|| format!("{kind} {}", in_table("columns")))?))
        });
        Ok(Preferences {
            look: Look {
                theme: self.theme(theme_of_context)?,
                glyphs: if self.appearance.ascii || settings.ascii { &ASCII } else { &UNICODE },
            },
            bindings: Bindings::new(&settings.keys).with_context(|| in_table("keys"))?,
            columns: columns.collect::<anyhow::Result<_>>()?,
            themes: theme::names(&self.paths.themes()),
            contexts: settings.contexts.keys().cloned().collect(),
            mouse: if self.appearance.mouse || settings.mouse { Mouse::Captured } else { Mouse::Released },
        })
    }

    /// Fails as starting the console would.
    pub fn check(&self) -> anyhow::Result<()> {
        let themes = self.settings.contexts.values().map(|context| context.theme.as_deref());
        themes.chain([None]).try_for_each(|theme| self.preferences(theme).map(drop))
    }
}
