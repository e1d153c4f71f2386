//! An HTTP API over an embedded source.
