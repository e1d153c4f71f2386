//! `schedtop simulate`.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments, _: &mut dyn std::io::Write) -> anyhow::Result<()> {
    anyhow::bail!("the simulator is not built yet")
}
