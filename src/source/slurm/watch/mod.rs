//! Watches a Slurm cluster: the feeds that the shared poller reads, and the tracker that turns their results into deltas.

mod feed;
mod load;
mod preemptions;
mod tracker;

pub use self::tracker::SlurmTracker;
