//! A recording's size, and the time to seek in it.

fn main() {}
