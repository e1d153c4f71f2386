//! `schedtop attach`, and `schedtop` alone.

use super::demo;
use super::invocation::Invocation;
use crate::console;
use crate::session::Session;
use crate::session::target::TargetError;
use crate::settings::OneOrMany;

#[derive(clap::Args)]
pub struct Arguments {
    /// A ResourceManager's or a schedtop server's address, such as http://rm:8088, or the name of a context
    #[arg(value_name = "URL|CONTEXT", conflicts_with_all = ["url", "context", "hadoop_conf"])]
    cluster: Option<String>,
}

pub async fn run(mut invocation: Invocation, arguments: Option<Arguments>) -> anyhow::Result<()> {
    let is_bare = arguments.is_none();
    if let Some(cluster) = arguments.and_then(|arguments| arguments.cluster) {
        if cluster.contains([':', '/', '.']) && invocation.settings.context(&cluster).is_err() {
            invocation.choice.flags.url = Some(OneOrMany::One(cluster));
        } else {
            invocation.choice.context = Some(cluster);
        }
    }
    let target = match invocation.target() {
        Err(TargetError::Missing) if is_bare => return demo::play(invocation, None).await,
        result => result?,
    };
    let session = Session::open(&target, &invocation.settings, &invocation.paths)?;
    console::run(invocation.console_setup(), session, target.theme.as_deref()).await
}
