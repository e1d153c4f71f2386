//! Holds the verdicts that `tests/cli/lint.rs` relies on to a real ResourceManager.
//!
//! To add a case, append a line to the fixture and run this with `SCHEDTOP_UPDATE=1`.

use std::process::Command;

use crate::support::lab::{SCRIPT, output};
use crate::support::verdicts::{self, FIXTURE};

#[test]
fn the_recorded_verdicts_are_those_of_a_resource_manager() {
    let folder = tempfile::tempdir().unwrap();
    let mut cases = verdicts::cases();
    let mut command = Command::new(SCRIPT);
    command.arg(folder.path()).arg("verdict");
    for (number, case) in cases.iter().enumerate() {
        command.arg(case.write(&folder.path().join(number.to_string())).parent().unwrap());
    }
    let replies = output(&mut command);
    let updates = std::env::var_os("SCHEDTOP_UPDATE").is_some();
    assert_eq!(replies.lines().count(), cases.len());
    for (case, reply) in cases.iter_mut().zip(replies.lines()) {
        let queues = serde_json::from_str::<serde_json::Value>(reply).unwrap()["queues"].take();
        let queues = serde_json::from_value(queues).unwrap();
        assert!(updates || case.queues == queues, "{case:?}\n{reply}");
        case.queues = queues;
    }
    if updates {
        let lines: String = cases.iter().map(|case| serde_json::to_string(case).unwrap() + "\n").collect();
        std::fs::write(FIXTURE, lines).unwrap();
    }
}
