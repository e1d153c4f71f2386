//! `schedtop attach`, and `schedtop` alone.

use super::demo;
use super::invocation::Invocation;
use crate::console;
use crate::settings::OneOrMany;
use crate::source::session::Session;
use crate::source::target::TargetError;

#[derive(clap::Args)]
pub struct Arguments {
    /// A ResourceManager's or a schedtop server's address, such as http://rm:8088, or the name of a context
    #[arg(value_name = "URL|CONTEXT", conflicts_with_all = ["url", "context", "hadoop_conf"])]
    cluster: Option<String>,
}

pub async fn run(mut invocation: Invocation, arguments: Option<Arguments>) -> anyhow::Result<()> {
    let is_bare = arguments.is_none();
    if let Some(cluster) = arguments.and_then(|arguments| arguments.cluster) {
        let setup = &mut invocation.0;
        if cluster.contains([':', '/', '.']) && setup.settings.context(&cluster).is_err() {
            setup.choice.flags.url = Some(OneOrMany::One(cluster));
        } else {
            setup.choice.context = Some(cluster);
        }
    }
    let target = match invocation.target() {
        Err(TargetError::Missing) if is_bare => return demo::play(invocation, None).await,
        result => result?,
    };
    let session = Session::open(&target, &invocation.0.settings, &invocation.0.paths)?;
    console::run(invocation.0, session, target.theme.as_deref()).await
}
