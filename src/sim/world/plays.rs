//! Apps that do more than ask once: they wait for a master, or ask in waves.

use std::mem::take;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::apps::Origin;
use super::{Due, World};
use crate::model::app::AskPriority;
use crate::model::task::Role;
use crate::scheduler::admission::Master;
use crate::scheduler::event::AppEnding;
use crate::scheduler::keys::{AppKey, RunKey};
use crate::scheduler::state::Whereabouts;
use crate::scheduler::state::ask::Request;
use crate::scheduler::state::run::Outcome;
use crate::sim::job::{Start, Wave};

const MASTER_PRIORITY: AskPriority = AskPriority(0);

#[derive(Default)]
pub(super) struct Play {
    lead: Lead,
    /// To be asked for when the master runs.
    held: Vec<(Request, NonZeroU32, Origin)>,
    /// Its position among the scenario's jobs.
    job: Option<usize>,
    /// Empty until its master has first run.
    waves: Vec<Progress>,
    /// Every wave before this one is over.
    first_unfinished: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Lead {
    /// It needs no place for a master.
    #[default]
    Outside,
    Waiting,
    Running(RunKey),
}

struct Progress {
    /// The batch that the next place goes to, and how many places that has had.
    batch: usize,
    taken: u32,
    unfinished: u64,
}

impl Progress {
    fn of(wave: &Wave) -> Self {
        Self { batch: 0, taken: 0, unfinished: wave.batches.iter().map(|batch| u64::from(batch.count.get())).sum() }
    }
}

impl Play {
    /// Keeps a request for later, if there is no master to make it.
    pub(super) fn hold(&mut self, request: &Request, count: NonZeroU32, origin: Origin) -> bool {
        let must_wait = self.lead == Lead::Waiting && request.role != Role::Master;
        self.held.extend(must_wait.then(|| (request.clone(), count, origin)));
        must_wait
    }
}

impl World {
    pub(super) fn submit_job(&mut self, position: usize) {
        let jobs = Arc::clone(&self.scenario.jobs);
        if let Some(next) = jobs.get(position + 1) {
            self.agenda.book(next.at.max(self.now()), Due::Job(position + 1));
        }
        let submission = &jobs[position].submission;
        if let Ok(app) = self.engine.admit(submission.clone(), None) {
            self.open_play(app, submission.master, Some(position));
        }
    }

    pub(super) fn open_play(&mut self, app: AppKey, master: Master, job: Option<usize>) {
        if let Master::Task(size) = master {
            self.plays.insert(app, Play { lead: Lead::Waiting, job, ..Play::default() });
            let request = Request { role: Role::Master, ..Request::new(app, MASTER_PRIORITY, size) };
            self.submit(request, NonZeroU32::MIN, Origin::Master);
        } else if job.is_some() {
            self.plays.insert(app, Play { job, ..Play::default() });
            self.begin_waves(app);
        }
    }

    pub(super) fn master_up(&mut self, run: RunKey) {
        let Some(app) = self.state().runs.get(run).map(|run| run.request.app) else { return };
        let Some(play) = self.plays.get_mut(&app) else { return };
        play.lead = Lead::Running(run);
        let has_begun = play.job.is_none() || !play.waves.is_empty();
        for (request, count, origin) in take(&mut play.held) {
            self.submit(request, count, origin);
        }
        if has_begun { self.close_if_done(app, AppEnding::Finished) } else { self.begin_waves(app) }
    }

    /// Its tasks end with it, and what they had not finished waits for the next master.
    pub(super) fn master_down(&mut self, app: AppKey) {
        let Some(play) = self.plays.get_mut(&app) else { return };
        play.lead = Lead::Waiting;
        for key in self.state().apps[&app].asks.values().copied().collect::<Vec<_>>() {
            let ask = &self.state().asks[key];
            let request = ask.request.clone();
            let tasks = ask.pending_tasks().collect::<Vec<_>>();
            tasks.iter().for_each(|task| _ = self.engine.cancel(key, task.number));
            let count = NonZeroU32::new(tasks.len() as u32).unwrap_or(NonZeroU32::MIN);
            self.submit(request, count, self.ask_origins[key]);
        }
        for task in self.state().placed_of(&[app].into()).collect::<Vec<_>>() {
            if let Whereabouts::Placed(run) = task {
                self.end_and_retry(run, Outcome::Interrupted);
            }
        }
    }

    fn begin_waves(&mut self, app: AppKey) {
        let jobs = Arc::clone(&self.scenario.jobs);
        let Some((play, job)) = self.plays.get_mut(&app).and_then(|play| play.job.map(|job| (play, &jobs[job]))) else {
            return;
        };
        play.waves = job.waves.iter().map(Progress::of).collect();
        for (position, wave) in job.waves.iter().enumerate() {
            match wave.start {
                Start::After(delay) if !delay.is_zero() => {
                    self.agenda.book(self.now() + delay, Due::Wave(app, position))
                }
                Start::AfterEarlierWaves | Start::WithPrevious if position > 0 => {}
                _ => self.ask_for_waves(app, position),
            }
        }
        self.move_on(app, AppEnding::Finished);
    }

    /// Asks for one wave, and for those that go with it.
    pub(super) fn ask_for_waves(&mut self, app: AppKey, first: usize) {
        let jobs = Arc::clone(&self.scenario.jobs);
        let Some(job) = self.plays.get(&app).and_then(|play| play.job) else { return };
        let waves = jobs[job].waves.iter().enumerate().skip(first);
        for (position, wave) in
            waves.take_while(|(position, wave)| *position == first || wave.start == Start::WithPrevious)
        {
            let origin = match &wave.batches[..] {
                [only] => Origin::Timed(position as u32, only.duration.as_millis() as u64),
                _ => Origin::Wave(position as u32),
            };
            for alike in wave.batches.chunk_by(|one, next| one.host == next.host) {
                let count =
                    alike[1..].iter().fold(alike[0].count, |count, batch| count.saturating_add(batch.count.get()));
                let mut request = Request::new(app, wave.priority, wave.size);
                if let Some(host) = &alike[0].host {
                    request.hosts = [self.engine.host(host)].into();
                }
                self.submit(request, count, origin);
            }
        }
    }

    /// How long the next task of a wave runs.
    pub(super) fn next_duration(&mut self, app: AppKey, wave: usize) -> Option<Duration> {
        let play = self.plays.get_mut(&app)?;
        let progress = &mut play.waves[wave];
        let batch = self.scenario.jobs[play.job?].waves[wave].batches.get(progress.batch)?;
        progress.taken += 1;
        if progress.taken == batch.count.get() {
            progress.batch = progress.batch + 1;
            progress.taken = 0;
        }
        Some(batch.duration)
    }

    /// A task has ended for good, which may end its wave or its app.
    pub(super) fn task_is_over(&mut self, app: AppKey, origin: Origin, ending: AppEnding) {
        match (self.plays.get_mut(&app), origin) {
            (None, _) => self.engine.remove_app_if_idle(app, ending),
            (Some(_), Origin::Master) => self.end_apps(&[app].into(), ending),
            (Some(play), Origin::Wave(wave) | Origin::Timed(wave, _)) => {
                let wave = &mut play.waves[wave as usize];
                wave.unfinished -= 1;
                if wave.unfinished == 0 {
                    self.move_on(app, ending);
                }
            }
            (Some(_), _) => self.close_if_done(app, ending),
        }
    }

    fn move_on(&mut self, app: AppKey, ending: AppEnding) {
        while let Some(play) = self.plays.get_mut(&app)
            && play.waves.get(play.first_unfinished).is_some_and(|wave| wave.unfinished == 0)
        {
            play.first_unfinished += 1;
            let next = play.first_unfinished;
            let wave = play.job.and_then(|job| self.scenario.jobs[job].waves.get(next));
            if wave.is_some_and(|wave| wave.start == Start::AfterEarlierWaves) {
                self.ask_for_waves(app, next);
            }
        }
        self.close_if_done(app, ending);
    }

    fn close_if_done(&mut self, app: AppKey, ending: AppEnding) {
        let Some(play) = self.plays.get(&app) else { return };
        let account = &self.state().apps[&app].account;
        let masters = u64::from(play.lead != Lead::Outside);
        if play.lead == Lead::Waiting
            || play.first_unfinished < play.waves.len()
            || account.pending + account.running > masters
        {
            return;
        }
        match play.job.map(|job| self.scenario.jobs[job].linger).filter(|linger| !linger.is_zero()) {
            Some(linger) => self.agenda.book(self.now() + linger, Due::Farewell(app)),
            None => self.close(app, ending),
        }
    }

    pub(super) fn close(&mut self, app: AppKey, ending: AppEnding) {
        match self.plays.remove(&app).map(|play| play.lead) {
            Some(Lead::Running(run)) => _ = self.engine.end(run, Outcome::Succeeded),
            Some(Lead::Waiting) => self.end_apps(&[app].into(), ending),
            Some(Lead::Outside) | None => {}
        }
        self.engine.remove_app_if_idle(app, ending);
    }
}
