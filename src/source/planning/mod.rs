//! What the plans of all sources share: finding targets, judging lost capacity, and reading an effect back.

pub mod capacity_loss;
pub mod lookup;
pub mod read_back;
