//! Events with their times, as the simulation and the local scheduler collect them for publishing.
//!
//! An event is kept in its compact form, and is only put into words if somebody is going to read it.

use super::event::Event;
use super::narrate::{self, EventText};
use super::state::State;
use crate::model::event::{self, Level, Subject};
use crate::model::time::Time;

/// An event, and the time at which it happened.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub time: Time,
    pub what: Happening,
}

/// An event from the engine, or from the driver around it.
#[derive(Clone, Debug, PartialEq)]
pub enum Happening {
    Scheduler(Event),
    /// The driver reports something that the engine does not know about.
    Injected(Box<Injection>),
}

/// An event that a driver reports by itself, such as a fault that the simulation injects, or a full disk that the local
/// scheduler finds.
#[derive(Clone, Debug, PartialEq)]
pub struct Injection {
    pub level: Level,
    /// The name of this kind of event. Scripts depend on these names.
    pub kind: &'static str,
    pub subject: Subject,
    pub message: String,
}

impl Record {
    pub fn level(&self) -> Level {
        match &self.what {
            Happening::Scheduler(event) => narrate::level(event),
            Happening::Injected(event) => event.level,
        }
    }

    /// Puts the event into words, as an event of the data model.
    pub fn to_event(&self, state: &State, serial: u64) -> event::Event {
        let EventText { kind, subject, message } = match &self.what {
            Happening::Scheduler(event) => narrate::describe(state, self.time, event),
            Happening::Injected(event) => {
                let Injection { kind, subject, message, .. } = (**event).clone();
                EventText { kind, subject, message }
            }
        };
        let time = self.time;
        let level = self.level();
        event::Event { serial, time, level, kind: kind.into(), subject, message: message.into() }
    }
}
