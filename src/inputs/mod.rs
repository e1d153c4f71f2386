//! Reads from disk the files that `formats` and `sim` parse: Hadoop's settings, scheduler files and logs,
//! scenarios and workloads.

pub mod growing_file;
pub mod hadoop_conf;
pub mod scenario;
pub mod scheduler_file;
pub mod scheduler_log;
pub mod workload;
