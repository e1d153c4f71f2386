//! Capacity and Fair, beside YARN's own.

fn main() {}
