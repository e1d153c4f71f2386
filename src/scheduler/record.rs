//! What happened in a simulation, and when.

use super::event::Event;
use super::narrate::{self, Line};
use super::state::State;
use crate::model::event::{self, Level, Subject};
use crate::model::time::Time;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub time: Time,
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Happening {
    Scheduler(Event),
    /// Something that the simulation did, which the scheduler is not told of.
    Injected(Box<Injection>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Injection {
    pub level: Level,
    pub kind: &'static str,
    pub subject: Subject,
    pub message: String,
}

impl Record {
    pub fn level(&self) -> Level {
        match &self.what {
            Happening::Scheduler(event) => narrate::level(event),
            Happening::Injected(injection) => injection.level,
        }
    }

    pub fn to_event(&self, state: &State, serial: u64) -> event::Event {
        let Line { kind, subject, message } = match &self.what {
            Happening::Scheduler(event) => narrate::line(state, self.time, event),
            Happening::Injected(injection) => {
                let Injection { kind, subject, message, .. } = (**injection).clone();
                Line { kind, subject, message }
            }
        };
        let time = self.time;
        let level = self.level();
        event::Event { serial, time, level, kind: kind.into(), subject, message: message.into() }
    }
}
