//! Recognises the messages of Hive's `LlapTaskSchedulerService`, from Hive 2.1 to 4.0.

use std::time::Duration;

use crate::formats::logs::fields::{LoggedSize, after, first_word, name, name_after, number, number_after};
use crate::model::node::Slots;
use crate::model::time::Time;

/// One message that tells something about scheduling.
pub enum LlapMessage<'a> {
    Configured {
        locality_delay: Option<LlapLocalityDelay>,
        slots: Option<Slots>,
    },
    DaemonJoined {
        daemon: DaemonName<'a>,
        executors: i64,
        wait_queue: i64,
        memory_mb: Option<i64>,
    },
    /// The daemon that has just joined has this identity in the registry.
    DaemonIdentified(&'a str),
    DaemonDescribed {
        daemon: DaemonName<'a>,
        slots: Slots,
    },
    DaemonLeft(DaemonName<'a>),
    DaemonPaused {
        daemon: DaemonName<'a>,
        length: Duration,
        is_unreachable: bool,
    },
    DaemonResumed(DaemonName<'a>),
    Submitted {
        task: TaskName<'a>,
        size: Option<LoggedSize>,
        hosts: Option<&'a str>,
    },
    /// The scheduler's own counts, which it logs at each submission.
    Counts {
        pending: Vec<(i32, i64)>,
        delayed: i64,
    },
    Placed {
        task: TaskName<'a>,
        daemon: DaemonName<'a>,
        slots: Option<Slots>,
    },
    /// An attempt to place the task failed. Only Hive 2.1 logs this.
    NotPlaced {
        task: TaskName<'a>,
        result: ScheduleResult,
    },
    Preempting(TaskName<'a>),
    Ended {
        task: &'a str,
        reason: &'a str,
    },
    Cancelled(&'a str),
    DagCompleted,
}

/// How long a task waits for a host that it prefers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LlapLocalityDelay {
    For(Duration),
    Forever,
}

/// Why the scheduler could not place a task.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum ScheduleResult {
    DelayedLocality,
    DelayedResources,
    InadequateTotalResources,
}

/// A task attempt's id, with its priority.
#[derive(Clone, Copy)]
pub struct TaskName<'a> {
    pub id: &'a str,
    pub priority: i32,
}

/// A line names a daemon by its address, by its identity in the registry, or by both.
#[derive(Clone, Copy, Default)]
pub struct DaemonName<'a> {
    pub address: Option<&'a str>,
    pub identity: Option<&'a str>,
}

impl<'a> LlapMessage<'a> {
    pub fn parse(message: &'a str) -> Option<Self> {
        let (word, rest) = first_word(message);
        about_task(word, rest).or_else(|| about_daemon(word, rest)).or_else(|| about_scheduler(word, rest, message))
    }

    /// The true time of the line, if it is one of the lines in which Tez gives that.
    pub fn stated_time(message: &str) -> Option<Time> {
        let event = message.strip_prefix("[HISTORY]")?;
        let fields = after(event, "[Event:AM_STARTED]: ").or_else(|| after(event, "[Event:DAG_STARTED]: "))?;
        number_after(fields, ", startTime=").map(Time)
    }
}

fn about_task<'a>(word: &str, rest: &'a str) -> Option<LlapMessage<'a>> {
    Some(match word {
        "Received" => {
            let fields = rest.strip_prefix("allocateRequest. ")?;
            let hosts = after(fields, ", hosts=[").and_then(|hosts| hosts.strip_suffix(']'));
            LlapMessage::Submitted {
                task: TaskName::parse(fields)?,
                size: LoggedSize::after(fields, " capability="),
                hosts,
            }
        }
        "Assigned" => {
            let daemon = after(rest, " on node=")?;
            let slots = number_after::<i64>(daemon, ", st=").zip(number_after::<i64>(daemon, ", ac="));
            let slots = slots.map(|(taken, available)| {
                if available < 0 { Slots::Unlimited } else { Slots::Limited(taken.saturating_add(available)) }
            });
            LlapMessage::Placed { task: TaskName::in_task_info(rest)?, daemon: DaemonName::parse(daemon)?, slots }
        }
        "ScheduleResult" => LlapMessage::NotPlaced {
            task: TaskName::in_task_info(rest)?,
            result: rest.rsplit_once(" = ")?.1.parse().ok()?,
        },
        "Preempting" if rest.starts_with("task TaskInfo{") || rest.starts_with("TaskInfo{") => {
            LlapMessage::Preempting(TaskName::in_task_info(rest)?)
        }
        "Processing" => {
            let fields = rest.strip_prefix("de-allocate request for task=")?;
            LlapMessage::Ended { task: name(fields)?, reason: name_after(fields, ", endReason=")? }
        }
        "Ignoring" => {
            let (task, rest) = first_word(rest.strip_prefix("deallocate request for task ")?);
            LlapMessage::Cancelled(name(task).filter(|_| rest.starts_with("which "))?)
        }
        _ => return None,
    })
}

fn about_daemon<'a>(word: &'a str, rest: &'a str) -> Option<LlapMessage<'a>> {
    Some(match word {
        "Setting" => {
            let (daemon, figures) = rest.strip_prefix("up node: ")?.rsplit_once(" with available capacity=")?;
            LlapMessage::DaemonJoined {
                daemon: DaemonName::parse(daemon)?,
                executors: number(figures)?,
                // A daemon that advertises no wait queue is logged with `null`.
                wait_queue: number_after(figures, " pendingQueueSize=").unwrap_or(0),
                memory_mb: number_after(figures, " memory="),
            }
        }
        // Later releases log this before the daemon is set up, and name the identity there too.
        "Added" => LlapMessage::DaemonIdentified(
            rest.strip_prefix("node with identity: ").filter(|identity| name(identity) == Some(identity))?,
        ),
        "Removed" => LlapMessage::DaemonLeft(DaemonName {
            identity: Some(name(rest.strip_prefix("node with identity: ")?)?),
            address: None,
        }),
        "Removing" => LlapMessage::DaemonLeft(DaemonName::parse(rest.strip_prefix("dead node ")?)?),
        "Disabling" => {
            let (daemon, figures) = rest
                .strip_prefix("instance ")?
                .rsplit_once(" for ")
                .filter(|(_, figures)| figures.contains(" milli-seconds"))?;
            let length = Duration::from_millis(number(figures)?);
            LlapMessage::DaemonPaused {
                daemon: DaemonName::parse(daemon)?,
                length,
                is_unreachable: figures.ends_with("commFailure=true"),
            }
        }
        "Attempting" => LlapMessage::DaemonResumed(DaemonName::parse(rest.strip_prefix("to re-enable node: ")?)?),
        _ => {
            let address = name(word.strip_prefix("Node[")?)?;
            let (identity, figures) = rest.split_once("]: ")?;
            let daemon = DaemonName { address: Some(address), identity: Some(name(identity)?) };
            LlapMessage::DaemonDescribed { daemon, slots: slots(number_after(figures, " numSchedulableTasks=")?)? }
        }
    })
}

fn about_scheduler<'a>(word: &str, rest: &str, whole: &str) -> Option<LlapMessage<'a>> {
    Some(match word {
        "Running" if rest.starts_with("with configuration: ") && rest.contains(" nodeBlacklistConf=") => {
            let delay_ms =
                number_after::<i64>(rest, " localityDelayMs=").or_else(|| number_after(rest, "nodeLocalityDelay="));
            LlapMessage::Configured {
                locality_delay: delay_ms.map(|ms| {
                    ms.try_into()
                        .map_or(LlapLocalityDelay::Forever, |ms| LlapLocalityDelay::For(Duration::from_millis(ms)))
                }),
                slots: number_after(rest, " numSchedulableTasksPerNode=").and_then(slots),
            }
        }
        "DAG:" if rest.contains(" completed. Scheduling stats: ") => LlapMessage::DagCompleted,
        _ if word.starts_with("PendingTasksInfo=") => {
            let level = |level: &str| Some((number(level)?, number_after(level, ",c=")?));
            let pending = whole.split("[p=").skip(1).map(level).collect::<Option<_>>()?;
            LlapMessage::Counts { pending, delayed: number_after(whole, " delayedTaskQueueSize=")? }
        }
        _ => return None,
    })
}

/// Reads Hive's number of slots, in which -1 means no limit, and 0 whatever each daemon advertises.
fn slots(number: i64) -> Option<Slots> {
    (number != 0).then_some(if number < 0 { Slots::Unlimited } else { Slots::Limited(number) })
}

impl<'a> TaskName<'a> {
    /// Reads `task=ATTEMPT, priority=N,`.
    fn parse(fields: &'a str) -> Option<Self> {
        let (id, rest) = fields.strip_prefix("task=")?.split_once(", priority=")?;
        Some(Self { id: name(id)?, priority: rest.split_once(',')?.0.parse().ok()? })
    }

    fn in_task_info(text: &'a str) -> Option<Self> {
        Self::parse(after(text, "TaskInfo{")?)
    }
}

impl<'a> DaemonName<'a> {
    /// Reads `{ADDRESS, id=IDENTITY, ...}`, `DynamicServiceInstance [id=IDENTITY, host=ADDRESS ...]`,
    /// `FixedServiceInstance{host=HOST, ...}`, or a bare identity.
    fn parse(text: &'a str) -> Option<Self> {
        Some(match text.strip_prefix('{') {
            Some(fields) => Self { address: Some(name(fields)?), identity: name_after(fields, ", id=") },
            None if text.contains("ServiceInstance") => {
                Self { address: Some(name_after(text, "host=")?), identity: name_after(text, "[id=") }
            }
            None => Self { address: None, identity: Some(name(text)?) },
        })
    }
}
