//! `schedtop attach`, and `schedtop` with no subcommand: opens the console on a cluster.

use super::demo;
use super::invocation::Invocation;
use crate::console;
use crate::session::Session;
use crate::session::target::TargetError;
use crate::settings::OneOrMany;

/// The arguments of `schedtop attach`.
#[derive(clap::Args)]
pub struct AttachArgs {
    /// The address of a ResourceManager or a schedtop server, such as http://rm:8088; `slurm:` or
    /// `slurm://HOST`; or the name of a context in the settings file
    #[arg(value_name = "URL|CONTEXT", conflicts_with_all = ["url", "context", "hadoop_conf"])]
    cluster: Option<String>,
}

/// Opens the console. `arguments` is `None` if no subcommand was given, and then the demo runs if no cluster is set.
pub async fn run(mut invocation: Invocation, arguments: Option<AttachArgs>) -> anyhow::Result<()> {
    let has_no_subcommand = arguments.is_none();
    if let Some(cluster) = arguments.and_then(|arguments| arguments.cluster) {
        if cluster.contains([':', '/', '.']) && invocation.settings.context(&cluster).is_err() {
            invocation.choice.flags.url = Some(OneOrMany::One(cluster));
        } else {
            invocation.choice.context = Some(cluster);
        }
    }
    let target = match invocation.target() {
        Err(TargetError::Missing) if has_no_subcommand => return demo::run_scenario(invocation, None).await,
        result => result?,
    };
    let session = Session::open(&target, &invocation.settings, &invocation.paths)?;
    session.log_in().await?;
    console::run(invocation.console_setup(), session, target.theme.as_deref()).await
}
