//! The channels to one cluster, or to one recording.

use std::future::pending;

use tokio::sync::mpsc;

use crate::console::state::Console;
use crate::console::update::Event;
use crate::model::time::Time;
use crate::recording::{Deck, Tape};
use crate::session::{Session, Subscription};

/// Replacing it drops every late reply from that cluster.
pub struct Link {
    /// A recording has none.
    live: Option<(Session, Subscription)>,
    pub deck: Deck,
    pub reply: mpsc::UnboundedSender<Event>,
    replies: mpsc::UnboundedReceiver<Event>,
}

impl Link {
    pub fn live(session: Session, console: &Console) -> Self {
        let subscription = session.subscribe(console.interests());
        let tape = Tape::blank(session.name());
        Self { live: Some((session, subscription)), ..Self::recorded(tape) }
    }

    pub fn recorded(tape: Tape) -> Self {
        let (reply, replies) = mpsc::unbounded_channel();
        Self { live: None, deck: Deck::new(tape), reply, replies }
    }

    pub fn session(&self) -> Option<&Session> {
        self.live.as_ref().map(|(session, _)| session)
    }

    pub async fn next(&mut self) -> Option<Event> {
        let deltas = async {
            match &mut self.live {
                Some((_, subscription)) => subscription.deltas.recv().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            event = self.replies.recv() => event,
            Some(batch) = deltas => Some(Event::Deltas(batch)),
        }
    }

    /// Tells the source what the console now shows.
    pub fn follow(&self, console: &Console) {
        let Some((_, subscription)) = &self.live else { return };
        let wanted = console.interests();
        if *subscription.interests.borrow() != wanted {
            subscription.interests.send_replace(wanted);
        }
    }

    /// Brings the tape up to `now`, unless it is a recording's.
    pub fn keep(&mut self, now: Time, console: &Console) {
        if self.live.is_some() {
            self.deck.keep(now, &console.live);
        }
    }

    /// Runs `work` in the background, so that no key waits for it.
    pub fn spawn<F: Future<Output = Event> + Send + 'static>(&self, work: impl FnOnce(Session) -> F) {
        let (Some(work), reply) = (self.session().cloned().map(work), self.reply.clone()) else { return };
        tokio::spawn(async move { reply.send(work.await).is_ok() });
    }
}
