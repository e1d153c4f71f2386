//! `schedtop completions` and `schedtop man`, which are both generated from the definitions of the arguments.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;

pub fn write_completions(
    shell: clap_complete::Shell,
    mut command: clap::Command,
    out: &mut dyn Write,
) -> io::Result<()> {
    // The script is generated in memory first, because the generator panics on a closed pipe.
    let name = command.get_name().to_owned();
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    out.write_all(&script)
}

/// Writes a man page for each command into `folder` or, without a folder, the main page to `out`.
pub fn write_man_pages(folder: Option<&Path>, command: clap::Command, out: &mut dyn Write) -> anyhow::Result<()> {
    let Some(folder) = folder else { return Ok(clap_mangen::Man::new(command).render(out)?) };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write the man pages into {}", folder.display()))
}
