//! Real commands, beside xargs and pueue.

fn main() {}
