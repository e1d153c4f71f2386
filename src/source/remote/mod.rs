//! A schedtop server as a source.
