//! Real commands, on a server.
