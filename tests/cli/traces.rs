//! Workload traces.
