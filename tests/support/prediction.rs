//! Holds what `simulate` predicts from a recording to what a real cluster then did.

use std::collections::BTreeMap;
use std::path::Path;

use super::binary::Operator;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/prediction");
const TOLERANCE: f64 = 0.15;

/// Each queue's mean completion time in milliseconds, by the ResourceManager's own clock.
pub type Means = BTreeMap<String, f64>;

/// `runs` holds the recording under settings A, and the real means under A and B.
#[allow(clippy::print_stdout)]
pub fn check(scheduler: &str, runs: &Path) {
    let real = |side| -> Means {
        serde_json::from_slice(&std::fs::read(runs.join(format!("{scheduler}-{side}.json"))).unwrap()).unwrap()
    };
    let before = real("a");
    let after = real("b");
    let report = Operator::new().json(&format!(
        "simulate --trace '{}/{scheduler}-a.rec' --scheduler-config '{FIXTURES}/{scheduler}-b.xml' --against recorded",
        runs.display()
    ));
    let simulated = |run: &serde_json::Value, queue: &str| {
        let row = run["queues"].as_array().unwrap().iter().find(|row| row["path"] == queue).unwrap();
        row["completion_ms"]["mean"].as_f64().unwrap()
    };
    assert!(before.iter().any(|(queue, was)| (after[queue] / was - 1.0).abs() >= 1.0 / 3.0), "{before:?} {after:?}");
    for (queue, &was) in &before {
        let is = after[queue];
        let replayed = simulated(&report["against"], queue);
        let predicted = simulated(&report, queue);
        let line = format!(
            "{scheduler} {queue}: A really {:.1} s, replayed {:.1} s; B really {:.1} s, predicted {:.1} s ({:+.1}%)",
            was / 1000.0,
            replayed / 1000.0,
            is / 1000.0,
            predicted / 1000.0,
            (predicted / is - 1.0) * 100.0
        );
        println!("{line}");
        assert_eq!([predicted > was, predicted > replayed], [is > was; 2], "{line}");
        assert!((predicted / is - 1.0).abs() <= TOLERANCE && (replayed / was - 1.0).abs() <= TOLERANCE, "{line}");
    }
}
