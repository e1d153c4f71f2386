//! `schedtop config`.

use std::io::Write;

use super::invocation::{Globals, Invocation};
use crate::console::Bindings;
use crate::model::text::Text;
use crate::settings::SAMPLE;
use crate::settings::paths::Paths;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Where the settings, themes and logs are
    Paths,
    /// A settings file with every key, to start from
    Sample,
    /// The keys in force, and the commands' names
    Keys,
    /// Read the settings and their themes, and say what is wrong with them
    Check,
}

pub fn run(command: &Command, globals: &Globals, out: &mut dyn Write) -> anyhow::Result<()> {
    match command {
        Command::Sample => out.write_all(SAMPLE.as_bytes())?,
        Command::Paths => {
            let paths = Paths::find()?;
            let places = [
                ("settings", paths.settings()),
                ("themes", paths.themes()),
                ("action log", paths.action_log()),
                ("debug log", paths.debug_log()),
                ("saved views", paths.saved_screens()),
                ("state", paths.state_dir),
            ];
            places.iter().try_for_each(|(name, path)| writeln!(out, "{name:<12} {}", path.display()))?;
        }
        Command::Keys => {
            out.write_all(Bindings::new(&Invocation::new(globals.clone())?.settings.keys)?.reference().as_bytes())?
        }
        Command::Check => {
            let invocation = Invocation::new(globals.clone())?;
            invocation.console_setup().check()?;
            let settings = &invocation.settings;
            settings.default_context.as_deref().map(|name| settings.context(name)).transpose()?;
            for name in settings.contexts.keys() {
                let target = invocation.choice.switched_to(name).resolve(settings, None)?;
                writeln!(out, "context {}: {}", Text::from(name.as_str()), target.places().join(", "))?;
            }
            writeln!(out, "The settings are in order.")?;
        }
    }
    Ok(())
}
