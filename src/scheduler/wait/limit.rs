//! A limit of a queue or a user that holds an ask back.

use super::Words;
use crate::model::cause::Cause;
use crate::model::queue::QueuePath;
use crate::model::units::{counted, memory};
use crate::scheduler::state::State;
use crate::scheduler::state::ask::Ask;
use crate::scheduler::state::size::Size;

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub queue: QueuePath,
    pub bound: Bound,
    pub remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    QueueApps(u64),
    UserApps(u64),
    QueueMasters { held: Size, needs: Size, limit: Size },
    UserMasters { held: Size, needs: Size, limit: Size },
    QueueMax { held: Size, limit: Size },
    User { held: Size, limit: Size },
}

/// The setting that would lift it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Remedy {
    /// With `{queue}` and `{user}` where those belong.
    pub setting: &'static str,
    /// One that would do, where that can be worked out.
    pub value: Option<f64>,
}

impl Limit {
    pub fn cause(&self) -> Cause {
        match self.bound {
            Bound::QueueApps(_) | Bound::UserApps(_) => Cause::MaxRunningApps,
            Bound::QueueMasters { .. } => Cause::QueueAmLimit,
            Bound::UserMasters { .. } => Cause::UserAmLimit,
            Bound::QueueMax { .. } => Cause::QueueMax,
            Bound::User { .. } => Cause::UserLimit,
        }
    }

    pub(super) fn words(&self, state: &State, ask: &Ask) -> Words {
        let queue = &self.queue;
        let user = &state.apps[&ask.request.app].user;
        let (detail, spare) = match self.bound {
            Bound::QueueApps(cap) => (format!("{queue} may run {} at once, and does.", counted(cap, "app")), "app"),
            Bound::UserApps(cap) => (format!("{user} may run {} at once, and does.", counted(cap, "app")), "app"),
            Bound::QueueMasters { held, needs, limit } => {
                (format!("Masters in {queue} hold {}.", shortfall(held, needs, limit)), "app")
            }
            Bound::UserMasters { held, needs, limit } => {
                (format!("The masters of {user} in {queue} hold {}.", shortfall(held, needs, limit)), "app")
            }
            Bound::QueueMax { held, limit } => {
                (format!("{queue} holds {}.", shortfall(held, ask.request.size, limit)), "task")
            }
            Bound::User { held, limit } => {
                let show = in_binding_terms(held, limit);
                (format!("{user} holds {} in {queue}, and gets no more above {}.", show(held), show(limit)), "task")
            }
        };
        let setting = self.remedy.setting.replace("{queue}", &queue.to_string()).replace("{user}", &user.to_string());
        let value = self.remedy.value.map(|value| format!(" to {value}")).unwrap_or_default();
        (detail, Some(format!("Wait for one such {spare} to end, or raise {setting}{value}.")))
    }
}

fn shortfall(held: Size, needs: Size, limit: Size) -> String {
    let show = in_binding_terms(held + needs, limit);
    format!("{} of the {} allowed, and it needs {} more", show(held), show(limit), show(needs))
}

/// Shows sizes in cores when those run out and memory does not.
fn in_binding_terms(wanted: Size, limit: Size) -> impl Fn(Size) -> String {
    let by_cores = wanted.memory_mb <= limit.memory_mb && wanted.vcores > limit.vcores;
    move |size| if by_cores { counted(size.vcores, "core") } else { memory(size.memory_mb) }
}
