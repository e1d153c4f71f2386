//! The size of an hour's recording of a busy cluster, and the time to seek in it:
//! `cargo bench --features bench --bench recording`.
#![allow(clippy::print_stdout)]

use std::time::{Duration, Instant};

use schedtop::bench::{OpenRecording, record_a_busy_cluster};

const HOUR: u64 = 3_600;
/// A prime, so that the seeks fall at every distance from a whole state.
const SEEK_EVERY: usize = 43;

fn timed<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(T, f64)> {
    let began = Instant::now();
    Ok((work()?, began.elapsed().as_secs_f64() * 1e3))
}

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("hour.rec");
    let ((), recording) = timed(|| record_a_busy_cluster(&path, HOUR))?;
    let (mut recorded, opening) = timed(|| OpenRecording::open(&path))?;
    let mut seeks = Vec::new();
    for second in (0..=HOUR).rev().step_by(SEEK_EVERY) {
        let ((nodes, tasks), took) = timed(|| recorded.seek(Duration::from_secs(second)))?;
        anyhow::ensure!(nodes == 2_000 && tasks >= 30_000, "{nodes} nodes and {tasks} tasks at {second} s");
        seeks.push(took);
    }
    seeks.sort_by(f64::total_cmp);

    println!("| An hour of 2,000 nodes | | Target |\n|---|---|---|");
    println!("| Size | {:.1} MB | 50 MB |", path.metadata()?.len() as f64 / 1e6);
    println!("| Seek, median of {} | {:.0} ms | |", seeks.len(), seeks[seeks.len() / 2]);
    println!("| Seek, worst | {:.0} ms | 200 ms |", seeks[seeks.len() - 1]);
    println!("| Opening the file | {opening:.0} ms | |");
    println!("| Making it, the modelled cluster included | {:.0} s | |", recording / 1e3);
    Ok(())
}
