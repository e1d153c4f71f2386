//! Runs a test in a network of its own, for MapReduce, whose servers take no bind address.

use std::process::Command;

use super::lab::{SCRIPT, output};

const INSIDE: &str = "SCHEDTOP_ISOLATED";

/// Starts the calling test again with loopback as its only network, and runs `test` there.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    output(Command::new(SCRIPT).arg(folder.path()).args(["fetch", "--jobs"]));
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new(std::path::Path::new(SCRIPT).with_file_name("isolated"));
    again.arg(std::env::current_exe().unwrap()).args(["--exact", &name, "--nocapture"]).env(INSIDE, "1");
    let report = output(&mut again);
    println!("{report}");
    assert!(report.contains("1 passed"), "{name} did not run");
}
