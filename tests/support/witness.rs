//! Checks a console's saved rewind buffer against the tables that it held while it was live.

use std::path::PathBuf;

use super::binary::Operator;
use super::eventually;
use super::pty::Pty;

const VIEWS: [(&str, &str); 6] =
    [("1", "nodes"), ("2", "pending"), ("3", "queues"), ("4", "preemptions"), ("a", "apps"), ("v", "events")];

/// Goes to the oldest moment, as soon as there is one.
pub fn rewind(console: &mut Pty) {
    eventually(|| {
        console.press("^").run_for(std::time::Duration::from_millis(100));
        console.screen().contains("PAST").then_some(()).ok_or_else(|| console.screen())
    });
}

/// Saves each view as it stands, in a file that is named after that instant.
pub fn save_each_view(console: &mut Pty) {
    for (key, view) in VIEWS {
        console.press(&format!("{key}\u{13}")).see(&format!(r"Saved \S+/{view}-"));
    }
}

/// Saves the buffer, and returns each of those tables once it has found the same in the recording.
pub fn compare_with_replay(console: &mut Pty, operator: &Operator) -> Vec<String> {
    console.press("W").see("`schedtop\\s+replay`");
    let files = std::fs::read_dir(operator.home().join(".local/state/schedtop/saved")).unwrap();
    let (recordings, tables): (Vec<PathBuf>, Vec<PathBuf>) =
        files.map(|file| file.unwrap().path()).partition(|path| path.extension().unwrap() == "rec");
    let compare = |path: &PathBuf| {
        let (view, instant) = path.file_stem().unwrap().to_str().unwrap().split_once('-').unwrap();
        let at: jiff::Timestamp = instant.parse().unwrap();
        let held = std::fs::read_to_string(path).unwrap();
        let replayed = operator.ok(&format!("get {view} -o csv --recording {} --at {at}", recordings[0].display()));
        assert_eq!(replayed, held, "{view} at {at}");
        held
    };
    tables.iter().map(compare).collect()
}
