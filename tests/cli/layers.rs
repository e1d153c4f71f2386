//! Holds the source tree to the order in `docs/architecture.md`.

use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may import only those after it.
const LAYERS: [&str; 10] =
    ["cli", "console", "server", "source", "settings", "formats", "sim", "scheduler", "diagnose", "model"];
const PURE: [&str; 5] = ["formats", "sim", "scheduler", "diagnose", "model"];

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Each file of `layer`, without its tests.
fn sources(layer: &str) -> Vec<(PathBuf, String)> {
    let all = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer));
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        (path, text.split("mod tests {").next().unwrap().to_owned())
    };
    all.into_iter().filter(|path| !path.iter().any(|part| part == "tests" || part == "tests.rs")).map(read).collect()
}

#[test]
fn imports_point_down() {
    let import = Regex::new(r"crate::(\w+|\{)").unwrap();
    for (height, layer) in LAYERS.iter().enumerate() {
        for (path, text) in sources(layer) {
            for used in import.captures_iter(&text).map(|found| found[1].to_owned()) {
                let is_hidden = *layer == "console" && ["sim", "scheduler"].contains(&used.as_str());
                assert!(LAYERS[height..].contains(&used.as_str()) && !is_hidden, "{} imports {used}", path.display());
            }
        }
    }
}

#[test]
fn the_lower_layers_have_no_io_clock_or_thread() {
    let impure = Regex::new(r"tokio|reqwest|std::(fs|net|env|thread|process)|Instant|SystemTime|::now\(\)").unwrap();
    for (path, text) in PURE.into_iter().flat_map(sources) {
        assert_eq!(impure.find(&text).map(|found| found.as_str()), None, "in {}", path.display());
    }
}
