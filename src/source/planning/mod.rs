//! What the plans of all sources share: finding targets, assessing lost capacity, and reading a write back.

pub mod capacity_loss;
pub mod lookup;
pub mod read_back;
pub mod share_syntax;
