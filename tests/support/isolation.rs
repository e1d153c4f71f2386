//! Runs a test in a network of its own, for MapReduce, whose servers take no bind address.

use std::process::Command;

use super::lab::{SCRIPT, output};

const INSIDE: &str = "SCHEDTOP_ISOLATED";

pub fn is_inside() -> bool {
    std::env::var_os(INSIDE).is_some()
}

/// Fetches what jobs need, with `options` such as `--hadoop 2.7.7`, while the registries can still be reached.
pub fn fetch_for_jobs(options: &str) {
    if !is_inside() {
        let folder = tempfile::tempdir().unwrap();
        output(Command::new(SCRIPT).arg(folder.path()).args(["fetch", "--jobs"]).args(options.split_whitespace()));
    }
}

/// Runs this program again with loopback as its only network, and returns what it prints.
pub fn enter(arguments: &[&str]) -> String {
    fetch_for_jobs("");
    let mut again = Command::new(std::path::Path::new(SCRIPT).with_file_name("isolated"));
    output(again.arg(std::env::current_exe().unwrap()).args(arguments).env(INSIDE, "1"))
}

/// Starts the calling test again with loopback as its only network, and runs `test` there.
pub fn isolated(test: impl FnOnce()) {
    if is_inside() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let report = enter(&["--exact", &name, "--include-ignored", "--nocapture"]);
    println!("{report}");
    assert!(report.contains("1 passed"), "{name} did not run");
}
