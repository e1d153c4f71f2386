//! Events with their times, as the simulation and the local scheduler collect them for publishing.
//!
//! An event is kept in its compact form, and is only put into words if somebody is going to read it.

use super::event::EngineEvent;
use super::event_text::{self, EventText};
use super::state::SchedulerState;
use crate::model::event::{self, Level, Subject};
use crate::model::time::Time;

/// An event, and the time at which it happened.
#[derive(Clone, Debug, PartialEq)]
pub struct EventRecord {
    pub time: Time,
    pub event: RecordedEvent,
}

/// An event from the engine, or from the driver around it.
#[derive(Clone, Debug, PartialEq)]
pub enum RecordedEvent {
    Engine(EngineEvent),
    /// The driver reports something that the engine does not know about.
    Driver(Box<DriverEvent>),
}

/// An event that a driver reports by itself, such as a fault that the simulation injects, or a full disk that the local
/// scheduler finds.
#[derive(Clone, Debug, PartialEq)]
pub struct DriverEvent {
    pub level: Level,
    /// The name of this kind of event. Scripts depend on these names.
    pub kind: &'static str,
    pub subject: Subject,
    pub message: String,
}

impl EventRecord {
    pub fn level(&self) -> Level {
        match &self.event {
            RecordedEvent::Engine(event) => event_text::level(event),
            RecordedEvent::Driver(event) => event.level,
        }
    }

    /// Puts the event into words, as an event of the data model.
    pub fn to_event(&self, state: &SchedulerState, serial: u64) -> event::Event {
        let EventText { kind, subject, message } = match &self.event {
            RecordedEvent::Engine(event) => event_text::describe(state, self.time, event),
            RecordedEvent::Driver(event) => {
                let DriverEvent { kind, subject, message, .. } = (**event).clone();
                EventText { kind, subject, message }
            }
        };
        let time = self.time;
        let level = self.level();
        event::Event { serial, time, level, kind: kind.into(), subject, message: message.into() }
    }
}
