//! What one placement costs the priority policy: `cargo bench --features bench --bench placement`.

use std::io::{self, Write};
use std::time::Instant;

use schedtop::bench::{Pressure, SLOTS, SteadyCluster};

const PLACEMENTS: usize = 1_500_000;

/// Nanoseconds for each placement, in the round that other processes disturbed least.
fn best_round(nodes: usize, pressure: Pressure) -> f64 {
    let mut cluster = SteadyCluster::new(nodes, pressure);
    // A round turns every slot over once on average, so that it pays for periodic clean-ups.
    let turns = nodes * SLOTS as usize;
    let round = |_| {
        let before = cluster.placements();
        let started = Instant::now();
        (0..turns).for_each(|_| cluster.replace_task());
        started.elapsed().as_nanos() as f64 / (cluster.placements() - before) as f64
    };
    (0..PLACEMENTS / turns).map(round).fold(f64::INFINITY, f64::min)
}

fn main() -> io::Result<()> {
    use Pressure::*;
    let mut out = io::stdout();
    writeln!(out, "{:<24}{:>8}{:>8}{:>16}", "pressure", "nodes", "ns", "placements/s")?;
    let few = 10_000;
    let many = 1_000_000;
    for pressure in [Half, NearlyFull, Backlog(few), Backlog(many), LocalBacklog(few), LocalBacklog(many)] {
        for nodes in [400, 4_000, 40_000] {
            let name = format!("{pressure:?}");
            let ns = best_round(nodes, pressure);
            writeln!(out, "{name:<24}{nodes:>8}{ns:>8.0}{:>16.0}", 1e9 / ns)?;
        }
    }
    Ok(())
}
