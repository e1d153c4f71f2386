//! The embedded scheduler: a state machine with no I/O, clock or thread.
//!
//! A [`policy`] reads the [`state`] and proposes; the [`engine`] alone changes it, and reports
//! each change as an [`event`]. [`rows`], [`narrate`] and [`wait`] put it in the model's terms.

pub mod admission;
pub mod engine;
pub mod event;
pub mod forecast;
pub mod keys;
pub mod meter;
pub mod narrate;
pub mod policy;
pub mod random;
pub mod record;
pub mod rows;
pub mod state;
pub mod wait;
