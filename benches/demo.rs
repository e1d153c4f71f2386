//! The default demo's CPU and memory, on Linux: `cargo bench --features bench --bench demo`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Context;
use schedtop::bench::follow_demo;

/// The kernel's unit of CPU time in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

fn cpu_seconds() -> anyhow::Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let user_and_system = stat.split(' ').skip(13).take(2).map(str::parse::<f64>);
    Ok(user_and_system.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

fn resident() -> anyhow::Result<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    Ok(line.context("no VmRSS in /proc/self/status")?.trim().into())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (before, started) = (cpu_seconds()?, Instant::now());
    follow_demo(1.0, |_| started.elapsed() < Duration::from_secs(30)).await?;
    let share = (cpu_seconds()? - before) / started.elapsed().as_secs_f64();
    writeln!(io::stdout(), "CPU at speed 1, warm-up included: {:.2}% of a core", share * 100.0)?;

    let mut samples = Vec::new();
    follow_demo(1000.0, |time| {
        let hour = time.as_secs() / 3600;
        if hour >= 4 * (samples.len() as u64 + 1) {
            samples.push((hour, resident()));
        }
        hour < 24
    })
    .await?;
    for (hour, memory) in samples {
        writeln!(io::stdout(), "resident after {hour:>2} simulated hours: {}", memory?)?;
    }
    Ok(())
}
