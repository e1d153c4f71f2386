//! One embedded scheduler, read by many. Each frame is made once, and no reader can hold the next one up.

mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};

pub use self::timeline::Item;
use self::timeline::Timeline;
use crate::clock::wall_clock;
use crate::model::action::{Action, Outcome, Refusal};
use crate::model::interest::{Interest, Interests};
use crate::model::plan::Plan;
use crate::model::simulation::Control;
use crate::model::snapshot::Delta;
use crate::model::text::Text;
use crate::net::protocol::{Cursor, Position};
use crate::source::Source;
use crate::source::doctor::{Reporter, Verdict};
use crate::source::gate::Approved;

/// The real time between frames, unless someone asks for one sooner.
const FRAME: Duration = Duration::from_millis(250);
/// A frame goes out this often even if it is empty, so that silence means a break.
const PULSE: Duration = Duration::from_secs(1);

/// What runs the engine: a simulation, or real commands.
#[async_trait]
pub trait Driver: Send + Sync {
    /// What has changed since the last frame, `elapsed` ago. `None` once it has stopped.
    async fn frame(&self, elapsed: Duration, interests: Interests) -> Option<Vec<Delta>>;

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal>;

    async fn carry_out(&self, plan: Plan) -> Outcome;

    async fn steer(&self, _control: Control) -> Result<Text, Refusal> {
        Err(Refusal::impossible("only a simulated cluster can do that"))
    }
}

/// The driver runs for as long as any clone of this lives.
#[derive(Clone)]
pub struct Hub {
    name: Text,
    driver: Arc<dyn Driver>,
    demand: watch::Sender<Demand>,
    timeline: watch::Receiver<Timeline>,
}

#[derive(Default)]
struct Demand {
    /// How many readers have each interest.
    interests: BTreeMap<Interest, usize>,
    /// Grows each time that someone wants a frame at once.
    asked: u64,
}

pub struct Reader {
    hub: Hub,
    wanted: Interests,
    held: Option<Position>,
    /// A frame that was begun before this was asked for may lack what is wanted, or be out of date.
    ticket: u64,
}

impl Hub {
    pub fn start(name: Text, driver: Arc<dyn Driver>) -> Self {
        let (demand, demands) = watch::channel(Demand::default());
        let (publisher, timeline) = watch::channel(Timeline::starting_at(wall_clock().0));
        tokio::spawn(make_frames(Arc::clone(&driver), demands, publisher));
        Self { name, driver, demand, timeline }
    }

    /// Returns if the driver stops.
    pub async fn stopped(&self) {
        let _ = self.timeline.clone().wait_for(|_| false).await;
    }

    /// How many interests would be followed with `wanted`. `None` if that adds none.
    pub fn followed_with(&self, wanted: &Interests) -> Option<usize> {
        let followed = &self.demand.borrow().interests;
        let is_new = |interest: &&Interest| interest.is_scoped() && !followed.contains_key(interest);
        Some(wanted.iter().filter(is_new).count()).filter(|added| *added > 0).map(|added| followed.len() + added)
    }

    pub fn reader(&self, wanted: Interests, held: Option<Position>) -> Reader {
        let mut reader = Reader { hub: self.clone(), wanted: Interests::new(), held, ticket: 0 };
        reader.want(wanted);
        reader
    }
}

async fn make_frames(driver: Arc<dyn Driver>, mut demand: watch::Receiver<Demand>, timeline: watch::Sender<Timeline>) {
    let mut last_made = Instant::now();
    let mut last_sent = Instant::now();
    loop {
        let (asked, interests) = {
            let demand = demand.borrow_and_update();
            (
                demand.asked,
                demand.interests.keys().cloned().chain(Interest::overview()).chain([Interest::Settings]).collect(),
            )
        };
        let elapsed = std::mem::replace(&mut last_made, Instant::now()).elapsed();
        let Some(batch) = driver.frame(elapsed, interests).await else { return };
        if !batch.is_empty() || asked != timeline.borrow().answered || last_sent.elapsed() >= PULSE {
            last_sent = last_made;
            timeline.send_modify(|timeline| timeline.extend(batch, asked));
        }
        let pause = if timeline.borrow().is_racing() { PULSE } else { FRAME };
        if let Ok(Err(_abandoned)) = timeout(pause, demand.changed()).await {
            return;
        }
    }
}

impl Reader {
    fn want(&mut self, wanted: Interests) {
        let before = std::mem::replace(&mut self.wanted, wanted);
        self.hub.demand.send_modify(|demand| {
            demand.withdraw(&before);
            self.wanted.iter().for_each(|interest| *demand.interests.entry(interest.clone()).or_default() += 1);
            demand.asked += 1;
            self.ticket = demand.asked;
        });
    }

    /// Everything since the last call, in one batch. `None` once the driver has stopped.
    pub async fn next(&mut self) -> Option<(Cursor, Vec<Arc<Item>>)> {
        let seen = self.held.as_ref().map(|held| held.cursor);
        let is_news = |timeline: &Timeline| timeline.answered >= self.ticket && Some(timeline.cursor) != seen;
        let timeline = self.hub.timeline.wait_for(is_news).await.ok()?.clone();
        let items = timeline.catch_up(self.held.as_ref(), &self.wanted);
        self.held = Some(Position { cursor: timeline.cursor, interests: self.wanted.clone() });
        Some((timeline.cursor, items))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.hub.demand.send_if_modified(|demand| {
            demand.withdraw(&self.wanted);
            false
        });
    }
}

impl Demand {
    fn withdraw(&mut self, interests: &Interests) {
        self.interests.retain(|interest, readers| {
            *readers -= usize::from(interests.contains(interest));
            *readers > 0
        });
    }
}

#[async_trait]
impl Source for Hub {
    fn name(&self) -> Text {
        self.name.clone()
    }

    async fn watch(&self, mut interests: watch::Receiver<Interests>, deltas: mpsc::Sender<Vec<Delta>>) {
        let mut reader = self.reader(interests.borrow_and_update().clone(), None);
        loop {
            let items = tokio::select! {
                next = reader.next() => match next { Some((_, items)) => items, None => return },
                Ok(()) = interests.changed() => {
                    reader.want(interests.borrow_and_update().clone());
                    continue;
                }
            };
            if deltas.send(items.iter().map(|item| item.delta.clone()).collect()).await.is_err() {
                return;
            }
        }
    }

    async fn examine(&self, report: &Reporter) {
        report.say("server", Verdict::Good, "the scheduler runs in this process");
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        self.driver.plan(action).await
    }

    async fn carry_out(&self, approved: Approved) -> Outcome {
        let outcome = self.driver.carry_out(approved.into_plan()).await;
        self.refresh();
        outcome
    }

    async fn steer(&self, control: Control) -> Result<Text, Refusal> {
        self.driver.steer(control).await.inspect(|_| self.refresh())
    }

    fn refresh(&self) {
        self.demand.send_modify(|demand| demand.asked += 1);
    }
}
