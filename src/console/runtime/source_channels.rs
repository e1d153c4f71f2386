//! The channels between the console and one cluster or one recording.

use std::future::pending;

use tokio::sync::mpsc;

use crate::console::state::Console;
use crate::console::update::ConsoleEvent;
use crate::model::time::Time;
use crate::recording::{Recording, RewindBuffer};
use crate::session::{Session, Subscription};

/// The console's connection to its data, and the channel for replies from background work. Replacing the link drops
/// every late reply from the previous cluster.
pub struct Link {
    /// The session and its stream of deltas, or `None` when a recording is replayed.
    live: Option<(Session, Subscription)>,
    pub rewind_buffer: RewindBuffer,
    pub reply: mpsc::UnboundedSender<ConsoleEvent>,
    replies: mpsc::UnboundedReceiver<ConsoleEvent>,
}

impl Link {
    pub fn live(session: Session, console: &Console) -> Self {
        let subscription = session.subscribe(console.interests());
        let recording = Recording::empty(session.name());
        Self { live: Some((session, subscription)), ..Self::recorded(recording) }
    }

    pub fn recorded(recording: Recording) -> Self {
        let (reply, replies) = mpsc::unbounded_channel();
        Self { live: None, rewind_buffer: RewindBuffer::new(recording), reply, replies }
    }

    pub fn session(&self) -> Option<&Session> {
        self.live.as_ref().map(|(session, _)| session)
    }

    /// Waits for the next reply or batch of deltas. Replies come first.
    pub async fn next(&mut self) -> Option<ConsoleEvent> {
        let deltas = async {
            match &mut self.live {
                Some((_, subscription)) => subscription.deltas.recv().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            event = self.replies.recv() => event,
            Some(batch) = deltas => Some(ConsoleEvent::Deltas(batch)),
        }
    }

    /// Tells the source which data the console now needs.
    pub fn update_interests(&self, console: &Console) {
        let Some((_, subscription)) = &self.live else { return };
        let wanted = console.interests();
        if *subscription.interests.borrow() != wanted {
            subscription.interests.send_replace(wanted);
        }
    }

    /// Brings the rewind buffer up to `now`. A replayed recording is left as it is.
    pub fn flush(&mut self, now: Time, console: &Console) {
        if self.live.is_some() {
            self.rewind_buffer.flush(now, &console.live);
        }
    }

    /// Runs `work` in the background, so that no key waits for it. Does nothing when a recording is replayed.
    pub fn spawn<F: Future<Output = ConsoleEvent> + Send + 'static>(&self, work: impl FnOnce(Session) -> F) {
        let Some(work) = self.session().cloned().map(work) else { return };
        let reply = self.reply.clone();
        tokio::spawn(async move { reply.send(work.await).is_ok() });
    }
}
