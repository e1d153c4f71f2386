//! The default demo's CPU and memory, drawing included, on Linux: `cargo bench --bench demo`.
#![allow(clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Duration;

fn main() {
    let operator = support::binary::Operator::new();
    let mut console = operator.open("demo");
    console.see("simulated");
    println!("CPU at speed 1: {:.2}% of a core", console.cpu_over(Duration::from_secs(30)));
    console.press(":speed 1000\r");
    for hour in [4, 8, 12, 16, 20, 0] {
        console.see(&format!(r"● {hour:02}:\d\d:\d\d at"));
        println!("resident at {hour:02}:00, simulated: {:.1} MiB", console.resident_mib());
    }
}
