//! Our own scheduler, running real commands on this machine.

mod census;
pub mod descriptors;
mod desk;
pub mod job;
pub mod logs;
pub mod machine;
mod output;
mod process;
pub mod runner;
mod scheduler;
pub mod status;
mod store;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, oneshot, watch};
use tokio::time::{Instant, sleep, timeout_at};

use self::desk::{Desk, Message};
use self::job::{Job, Word};
use self::logs::LogFolder;
use self::machine::Machine;
use self::scheduler::{Scheduler, Wiring};
pub use self::scheduler::{StartError, Unfit};
use self::status::{AppStatus, Denial, Page, Preview, TaskStatus};
use self::store::Durability;
use crate::clock::wall_clock;
use crate::model::action::{Action, Outcome, Refusal, Verb};
use crate::model::app::AppId;
use crate::model::cluster::Home;
use crate::model::interest::{Interest, Interests};
use crate::model::log::{Log, LogRequest};
use crate::model::plan::Plan;
use crate::model::snapshot::Delta;
use crate::model::table::{Reading, Status};
use crate::model::task::TaskId;
use crate::model::text::Text;
use crate::model::units::counted;
use crate::net::state_dir::Claim;
use crate::scheduler::meter::Input;
use crate::source::embedded::actions;
use crate::source::embedded::host::Host;
use crate::source::embedded::hub::Driver;
use crate::source::failure;

pub const TASKS_AT_ONCE: u64 = 1_000_000;
pub const APPS_AT_ONCE: u64 = 100_000;
/// The most of a log that a stream carries, which is what a console shows.
const LONGEST_TAIL: u64 = 256 << 10;
const LONGEST_WAIT: Duration = Duration::from_hours(24);
/// How long the answer to a kill waits for the processes to go.
const READ_BACK: Duration = Duration::from_secs(2);

/// A way to the scheduler's thread.
#[derive(Clone)]
pub struct Local {
    inbox: mpsc::Sender<Message>,
    endings: watch::Receiver<()>,
    /// How long each log was when it was last published; nothing for one that could not be read.
    tails: Arc<Mutex<BTreeMap<LogRequest, Option<u64>>>>,
}

impl Local {
    /// Returns once what was stored has been taken up. `complain` is told of later trouble.
    pub fn start(
        machine: Machine,
        claim: &Claim,
        home: Home,
        unfit: Unfit,
        complain: fn(&str),
    ) -> Result<Self, StartError> {
        let (inbox, messages) = mpsc::channel();
        let (ended, endings) = watch::channel(());
        let runtime = tokio::runtime::Handle::current();
        let wiring = Wiring { inbox: inbox.clone(), runtime, endings: ended, complain, home };
        let desk = Desk::new(Scheduler::restore(machine, claim, wiring, unfit)?);
        std::thread::Builder::new().name("scheduler".into()).spawn(move || desk.work(&messages))?;
        Ok(Self { inbox, endings, tails: Arc::default() })
    }

    async fn call<T: Send + 'static>(
        &self,
        input: Option<Input>,
        work: impl FnOnce(&mut Desk) -> T + Send + 'static,
    ) -> Result<T, Denial> {
        let (reply, answer) = oneshot::channel();
        let _ = self.inbox.send(Message::Call(input, Box::new(move |desk| drop(reply.send(work(desk))))));
        answer.await.map_err(|_| Denial::Stopping)
    }

    /// The app is on disk by the time that this returns it.
    pub async fn submit(&self, job: Job) -> Result<AppStatus, Denial> {
        let (job, name, tasks) = examine(job).await?;
        self.call(Some(Input::AppAdded), move |desk| desk.scheduler.submit(job, name, tasks)).await?
    }

    /// What submitting `job` would queue.
    pub async fn preview(&self, job: Job) -> Result<Preview, Denial> {
        let (job, name, tasks) = examine(job).await?;
        let app = self.call(None, move |desk| desk.scheduler.draft_app(&job, name, tasks)).await??;
        Ok(Preview { name: app.terms.name, user: app.terms.user, queue: app.terms.queue, tasks: app.tasks })
    }

    /// Once it has ended, or after `patience`.
    pub async fn app(&self, id: AppId, patience: Duration) -> Result<AppStatus, Denial> {
        let mut endings = self.endings.clone();
        let deadline = Instant::now() + patience.min(LONGEST_WAIT);
        loop {
            endings.mark_unchanged();
            let id = id.clone();
            let app = self.call(None, move |desk| desk.scheduler.app_status(&id)).await??;
            if !app.state.is_live() || Instant::now() >= deadline {
                return Ok(app);
            }
            let _ = timeout_at(deadline, endings.changed()).await;
        }
    }

    pub async fn tasks(&self, app: AppId, page: Page) -> Result<Vec<TaskStatus>, Denial> {
        self.call(None, move |desk| desk.scheduler.task_statuses(&app, page)).await?
    }

    pub async fn task(&self, id: TaskId) -> Result<TaskStatus, Denial> {
        Ok(self.call(None, move |desk| desk.scheduler.task_status(&id)).await??.0)
    }

    /// With the task's id as the scheduler spells it.
    pub async fn log(&self, id: TaskId) -> Result<(TaskId, LogFolder), Denial> {
        let (task, log) = self.call(None, move |desk| desk.scheduler.task_status(&id)).await??;
        let is_gone = task.state.is_over() && task.logged_bytes > 0 && task.log_loss.is_none() && log.length() == 0;
        if is_gone { Err(Denial::LogGone(task.id)) } else { Ok((task.id, log)) }
    }

    /// The end of a log, unless it is still as long as `sent`.
    async fn tail(&self, request: &LogRequest, sent: Option<u64>) -> Result<Option<Log>, String> {
        let (_, log) = self.log(request.task.clone()).await.map_err(|denial| denial.to_string())?;
        let length = log.length();
        let most = request.bytes.min(LONGEST_TAIL);
        let tail = (sent != Some(length)).then(|| log.read(length.saturating_sub(most), most));
        tail.transpose().map_err(|cause| format!("cannot read the log of {}: {cause}", request.task))
    }

    /// A task that was killed keeps its place until its processes have gone, so they get a moment to go.
    async fn read_back_kill(&self, applied: Plan) -> Outcome {
        let deadline = Instant::now() + READ_BACK;
        while Instant::now() < deadline && self.call(None, |desk| desk.scheduler.is_killing()).await.unwrap_or(false) {
            sleep(Duration::from_millis(10)).await;
        }
        let unread = failure(&applied, &"the kill was sent, but the server stopped before it could be checked");
        self.call(None, move |desk| actions::read_back(desk.scheduler.state(), &applied)).await.unwrap_or(unread)
    }

    /// Stops every task, to run again at the next start, and closes the store.
    pub async fn stop(&self, say: fn(&str)) -> Result<(), Denial> {
        let (mourner, closed) = oneshot::channel();
        let begin = |desk: &mut Desk| {
            desk.mourner = Some(mourner);
            desk.scheduler.begin_to_stop()
        };
        if let tasks @ 1.. = self.call(None, begin).await? {
            say(&format!("stopping {}, to run again at the next start", counted(tasks, "task")));
        }
        Ok(closed.await.map_err(|_| Denial::Stopping)??)
    }
}

/// The job with its name and the number of its tasks. This looks at the disk, so it is kept off the scheduler's thread.
async fn examine(job: Job) -> Result<(Job, Text, NonZeroU32), Denial> {
    let look = move || {
        let tasks = job.check().map_err(|why| Denial::Invalid(why.into()))?;
        if let Some(Word(dir)) = job.dir.as_ref().filter(|dir| !Path::new(&dir.0).is_dir()) {
            let why = format!("the server has no folder {}; choose one that it has with --dir", dir.display());
            return Err(Denial::Invalid(why.into()));
        }
        let name = job.title();
        Ok((job, name, tasks))
    };
    tokio::task::spawn_blocking(look).await.map_err(|_| Denial::Stopping)?
}

#[async_trait]
impl Driver for Local {
    async fn frame(&self, _elapsed: Duration, interests: Interests) -> Option<Vec<Delta>> {
        // Logs are read here, so that no reader's taste for them can hold the scheduler up.
        let (logs, rest): (Interests, _) =
            interests.into_iter().partition(|interest| matches!(interest, Interest::Log(_)));
        let mut batch = self.call(None, move |desk| desk.frame(&rest)).await.ok()?;
        let mut tails = self.tails.lock().await;
        let unwanted = tails.extract_if(.., |request, _| !logs.contains(&Interest::Log(request.clone())));
        batch.extend(unwanted.map(|(request, _)| Delta::Forget(Interest::Log(request))));
        for interest in logs {
            let Interest::Log(request) = interest else { continue };
            let sent = tails.get(&request).copied();
            let reading = match self.tail(&request, sent.flatten()).await {
                Ok(Some(log)) => Reading::new(log, Status::pushed(wall_clock())),
                Err(why) if sent != Some(None) => Reading::status(Status::Unsupported(why.into())),
                Ok(None) | Err(_) => continue,
            };
            tails.insert(request.clone(), reading.get().map(|log| log.length));
            batch.push(Delta::Log(request, reading));
        }
        Some(batch)
    }

    async fn plan(&self, action: &Action) -> Result<Plan, Refusal> {
        let action = action.clone();
        let plan = self.call(None, move |desk| actions::plan(&desk.scheduler, &action)).await;
        plan.map_err(|denial| Refusal::impossible(denial.to_string()))?
    }

    async fn carry_out(&self, plan: Plan) -> Outcome {
        let input = match plan.action.verb() {
            Verb::KillTask | Verb::KillApp => Input::KillTask,
            Verb::PreemptTask => Input::PreemptTask,
            _ => Input::NodeResized,
        };
        let agreed = plan.clone();
        // A full disk must not keep anyone from killing the task that fills it, so it is done all the same.
        let act = move |desk: &mut Desk| {
            let begun = actions::begin(&mut desk.scheduler, &agreed);
            match desk.scheduler.save(Durability::Synced) {
                Ok(()) => begun.map(|applied| (actions::read_back(desk.scheduler.state(), &applied), applied)),
                Err(error) => Err(failure(&agreed, &format!("it was done, but a restart now would undo it: {error}"))),
            }
        };
        match self.call(Some(input), act).await {
            Ok(Ok((_, applied))) if matches!(input, Input::KillTask) => self.read_back_kill(applied).await,
            Ok(Ok((outcome, _)) | Err(outcome)) => outcome,
            Err(denial) => failure(&plan, &denial),
        }
    }
}
