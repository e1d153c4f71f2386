//! The scheduling engine: a state machine with no I/O, clock or thread.
//!
//! A [`policy`] reads the [`state`] and makes proposals. Only the [`engine`] changes the state, and it reports each
//! change as an [`event`]. A *driver*, which is either the simulation or the local scheduler, gives the engine the time
//! and its inputs, and acts on its events.
//!
//! [`rows`], [`event_text`] and [`wait`] convert the state and the events to the data model that users see.

pub mod admission;
pub mod engine;
pub mod event;
pub mod event_record;
pub mod event_text;
pub mod forecast;
pub mod ids;
pub mod load_meter;
pub mod policy;
pub mod random;
pub mod rows;
pub mod state;
pub mod wait;
