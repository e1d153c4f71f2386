//! The scheduler's thread: its inbox, its clock, and the measuring of both.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::scheduler::{Report, Scheduler};
use super::store::{Durability, StoreError};
use crate::clock::wall_clock;
use crate::model::interest::Interests;
use crate::model::snapshot::Delta;
use crate::model::text::Text;
use crate::scheduler::meter::{Call, Input};
use crate::source::embedded::publisher::Publisher;

const TICK: Duration = Duration::from_secs(1);
const ENDED_APPS_LISTED: usize = 1_000;

pub type Work = Box<dyn FnOnce(&mut Desk) + Send>;

pub enum Message {
    Report(Report),
    /// With what it is to the load meter. A question is nothing to it.
    Call(Option<Input>, Work),
}

pub struct Desk {
    pub scheduler: Scheduler,
    /// Told how closing went.
    pub mourner: Option<oneshot::Sender<Result<(), StoreError>>>,
    publisher: Publisher,
    waiting: VecDeque<Message>,
    last_tick: Instant,
    runs_counted: u64,
    /// Why no task could start, as readers were last told.
    published_halt: Option<Text>,
}

impl Message {
    fn input(&self) -> Option<Input> {
        match self {
            // As a node's heartbeat tells a larger scheduler of its tasks.
            Self::Report(Report::Started(..) | Report::Ended(..)) => Some(Input::Heartbeat),
            Self::Report(Report::Counted(_)) => None,
            Self::Call(input, _) => *input,
        }
    }
}

impl Desk {
    pub fn new(scheduler: Scheduler) -> Self {
        let publisher = Publisher::remembering(ENDED_APPS_LISTED, scheduler.history());
        let waiting = VecDeque::new();
        let last_tick = Instant::now();
        Self { scheduler, mourner: None, publisher, waiting, last_tick, runs_counted: 0, published_halt: None }
    }

    pub fn work(mut self, inbox: &Receiver<Message>) {
        self.turn(None);
        while !self.scheduler.has_stopped() {
            if self.last_tick.elapsed() >= TICK {
                inbox.try_iter().for_each(|message| self.accept(message));
                self.tick();
            }
            if self.waiting.is_empty() {
                let wake = self.scheduler.next_wake().map_or(TICK, |time| time.since(wall_clock()));
                let patience = wake.max(Duration::from_millis(1)).min(TICK.saturating_sub(self.last_tick.elapsed()));
                inbox.recv_timeout(patience).into_iter().for_each(|message| self.accept(message));
            }
            let message = self.waiting.pop_front();
            self.turn(message);
        }
        let closed = self.scheduler.close();
        let _ = self.mourner.map(|mourner| mourner.send(closed));
    }

    fn accept(&mut self, message: Message) {
        message.input().into_iter().for_each(|input| self.scheduler.meter.added(input, 1));
        self.waiting.push_back(message);
    }

    fn turn(&mut self, message: Option<Message>) {
        let began = Instant::now();
        let input = message.as_ref().and_then(Message::input);
        input.into_iter().for_each(|input| self.scheduler.meter.handled(input, 1));
        self.scheduler.advance(wall_clock());
        match message {
            Some(Message::Report(report @ Report::Counted(_))) => {
                self.scheduler.hear(report);
                self.publisher.touch();
            }
            Some(Message::Report(report)) => self.scheduler.hear(report),
            Some(Message::Call(_, work)) => work(self),
            None => {}
        }
        let handled = Instant::now();
        self.scheduler.settle();
        self.pass_on_news();
        let meter = &mut self.scheduler.meter;
        meter.timed(Call::Scheduling, if input.is_some() { began } else { handled }.elapsed(), 1);
        match input {
            Some(Input::Heartbeat) => meter.timed(Call::Heartbeat, began.elapsed(), 1),
            Some(Input::AppAdded) => meter.timed(Call::Allocate, began.elapsed(), 1),
            _ => {}
        }
    }

    fn tick(&mut self) {
        self.scheduler.meter.tick(std::mem::replace(&mut self.last_tick, Instant::now()).elapsed());
        self.publisher.sample_load(&self.scheduler);
        self.scheduler.review_halts();
        self.scheduler.call_census(&mut self.runs_counted);
    }

    fn pass_on_news(&mut self) {
        for record in std::mem::take(&mut self.scheduler.news) {
            self.publisher.note(&self.scheduler, record);
        }
        self.scheduler.forgotten.drain(..).for_each(|app| self.publisher.forget_app(&app.id()));
    }

    /// What anyone has been shown, a power cut cannot take back.
    pub fn frame(&mut self, interests: &Interests) -> Vec<Delta> {
        let _ = self.scheduler.save(Durability::Synced);
        self.pass_on_news();
        if self.published_halt.as_ref() != self.scheduler.halt() {
            self.published_halt = self.scheduler.halt().cloned();
            self.publisher.touch_node(self.scheduler.node);
        }
        let mut batch = Vec::new();
        self.publisher.publish(&self.scheduler, interests, &mut batch);
        batch
    }
}
