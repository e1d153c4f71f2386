//! `schedtop completions` and `schedtop man`, both made from the arguments' definitions.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;

pub fn completions(shell: clap_complete::Shell, mut command: clap::Command, out: &mut dyn Write) -> io::Result<()> {
    // Buffered whole, because the generator panics on a closed pipe.
    let name = command.get_name().to_owned();
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    out.write_all(&script)
}

pub fn pages(folder: Option<&Path>, command: clap::Command, out: &mut dyn Write) -> anyhow::Result<()> {
    let Some(folder) = folder else { return Ok(clap_mangen::Man::new(command).render(out)?) };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write the man pages into {}", folder.display()))
}
