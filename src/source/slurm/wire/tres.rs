//! Reads amounts of resources: Slurm's TRES, such as `cpu=2,mem=4G`, and its GRES, such as `gpu:a100:4`.

use crate::model::units;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "mem";
pub const NODE: &str = "node";
pub const GPU: &str = "gres/gpu";

/// The amount of the resource `name` in a list of TRES. Memory is in MiB.
pub fn amount(list: &str, name: &str) -> Option<i64> {
    let (_, value) = list.split(',').filter_map(|entry| entry.split_once('=')).find(|(own, _)| *own == name)?;
    if name == MEMORY { mebibytes(value) } else { value.parse().ok() }
}

pub fn mebibytes(value: &str) -> Option<i64> {
    let number = value.trim_end_matches(['K', 'M', 'G', 'T', 'P']);
    let power = "KMGTP".find(value[number.len()..].chars().next().unwrap_or('M'))?;
    Some((number.parse::<f64>().ok()? * 1024_f64.powi(power as i32 - 1)).round() as i64)
}

/// The number of GPUs in a list of GRES. Releases write `gpu:2`, `gres:gpu:2` or `gres/gpu:2`, and a node adds details in
/// parentheses, which can hold commas.
pub fn gpus(list: &str) -> i64 {
    let without_details: String = list.split(['(', ')']).step_by(2).collect();
    let count = |entry: &str| {
        let mut parts = entry.trim_start_matches("gres:").trim_start_matches("gres/").split([':', '=']);
        (parts.next()? == "gpu").then(|| parts.next_back().and_then(|count| count.parse::<i64>().ok()).unwrap_or(1))
    };
    without_details.split(',').filter_map(count).fold(0, i64::saturating_add)
}

/// An amount of the resource `name` in people's words.
pub fn describe(name: &str, amount: i64) -> String {
    match name {
        CPU => units::counted(amount, "CPU"),
        MEMORY => units::memory(amount),
        NODE => units::counted(amount, "node"),
        GPU => units::counted(amount, "GPU"),
        other => format!("{} of {other}", units::count(amount)),
    }
}
