//! Internals that the benchmarks need. Nothing here is stable.
