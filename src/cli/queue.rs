//! `schedtop queue`.

use std::io::Write;

use super::act::{self, Flags};
use super::invocation::Invocation;
use crate::model::action::{Action, QueueChange};
use crate::model::queue::QueuePath;
use crate::model::text::Text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Accept no new app; those in it run on
    Stop(Named),
    /// Accept apps again
    Start(Named),
    /// Change its share of its parent
    Set {
        /// Its guarantee: a percentage, a weight such as 2w, or [memory=8192,vcores=8]
        #[arg(long, value_name = "SHARE", required_unless_present = "maximum")]
        capacity: Option<String>,
        /// Its maximum, in the same forms
        #[arg(long, value_name = "SHARE", aliases = ["max", "max-capacity", "maximum-capacity"])]
        maximum: Option<String>,
        /// A sibling's new capacity, so that percentages still add up to 100
        #[arg(long, value_name = "QUEUE=SHARE", value_parser = sibling)]
        sibling: Vec<(QueuePath, Text)>,
        #[command(flatten)]
        named: Named,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// Its path, or its name if no other has that
    queue: String,
    #[command(flatten)]
    flags: Flags,
}

fn sibling(text: &str) -> Result<(QueuePath, Text), &'static str> {
    text.split_once('=').map(|(queue, share)| (queue.into(), share.into())).ok_or("write it such as adhoc=40")
}

pub async fn run(invocation: &Invocation, command: Command, out: &mut dyn Write) -> anyhow::Result<()> {
    let (Named { queue, flags }, change) = match command {
        Command::Stop(named) => (named, QueueChange::Stop),
        Command::Start(named) => (named, QueueChange::Start),
        Command::Set { capacity, maximum, sibling: siblings, named } => (
            named,
            QueueChange::Resize { capacity: capacity.map(Into::into), maximum: maximum.map(Into::into), siblings },
        ),
    };
    act::run(&invocation.session()?, Action::Queue { queue: queue.into(), change }, &flags, out).await.map(drop)
}
