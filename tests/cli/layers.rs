//! Holds the source tree to the order in `docs/architecture.md`.

use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may import only those after it.
const LAYERS: [&str; 18] = [
    "cli",
    "console",
    "server",
    "session",
    "local",
    "source",
    "inputs",
    "recording",
    "net",
    "settings",
    "debug_log",
    "clock",
    "formats",
    "sim",
    "scheduler",
    "diagnose",
    "listing",
    "model",
];
const PURE: [&str; 6] = ["formats", "sim", "scheduler", "diagnose", "listing", "model"];
/// What all sources share. Every other folder in `source/` is a source.
const SHARED_BY_SOURCES: [&str; 2] = ["planning", "poll"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect()
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// Each file of `layer`, without its tests.
pub fn sources(layer: &str) -> Vec<(PathBuf, String)> {
    let folder = root().join(layer);
    let all = if folder.is_dir() { files(&folder) } else { vec![folder.with_extension("rs")] };
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        (path, text.split("mod tests {").next().unwrap().to_owned())
    };
    all.into_iter().filter(|path| !path.iter().any(|part| part == "tests" || part == "tests.rs")).map(read).collect()
}

/// The paths that `text` names from the crate's root, with `super::` resolved from the file at `path`.
fn imports(path: &Path, text: &str) -> Vec<Vec<String>> {
    let relative = path.strip_prefix(root()).unwrap().with_extension("");
    let module: Vec<_> = relative.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
    let import = Regex::new(r"\b(crate::|(?:super::)+)((?:\w+::)*)(\w+|\{[^}]*\})").unwrap();
    let mut all = Vec::new();
    for found in import.captures_iter(text) {
        let depth = if &found[1] == "crate::" { 0 } else { module.len() - found[1].matches("super").count() };
        for last in found[3].trim_matches(['{', '}']).split(',').map(str::trim).filter(|last| !last.is_empty()) {
            let parts = module[..depth].iter().copied().chain(found[2].split_terminator("::")).chain(last.split("::"));
            all.push(parts.map(str::to_owned).collect());
        }
    }
    all
}

#[test]
fn every_module_has_a_layer() {
    let is_entry_point = |name: &String| ["lib", "main", "bench", "fuzz"].contains(&name.as_str());
    for name in names_in(&root()).into_iter().filter(|name| !is_entry_point(name)) {
        assert!(LAYERS.contains(&name.as_str()), "add {name} to LAYERS, and to docs/architecture.md");
    }
}

#[test]
fn no_source_imports_another_and_what_they_share_imports_none() {
    let folder = root().join("source");
    let is_source = |name: &String| folder.join(name).is_dir() && !SHARED_BY_SOURCES.contains(&name.as_str());
    let all_sources: Vec<_> = names_in(&folder).into_iter().filter(is_source).collect();
    for source in &all_sources {
        let implements = |(_, text): &(PathBuf, String)| text.contains("impl Source for");
        assert!(sources(&format!("source/{source}")).iter().any(implements), "{source} is not a source");
    }
    for (path, text) in sources("source") {
        for used in imports(&path, &text).into_iter().filter(|used| used[0] == "source" && used.len() > 1) {
            let is_foreign = all_sources.contains(&used[1]) && !path.starts_with(folder.join(&used[1]));
            assert!(!is_foreign, "{} imports {}", path.display(), used.join("::"));
        }
    }
}

#[test]
fn imports_point_down() {
    for (height, layer) in LAYERS.iter().enumerate() {
        for (path, text) in sources(layer) {
            for used in imports(&path, &text).into_iter().map(|mut used| used.remove(0)) {
                let is_hidden = *layer == "console" && ["sim", "scheduler"].contains(&used.as_str());
                assert!(LAYERS[height..].contains(&used.as_str()) && !is_hidden, "{} imports {used}", path.display());
            }
        }
    }
}

#[test]
fn the_lower_layers_have_no_io_clock_or_thread() {
    let impure =
        Regex::new(r"tokio|reqwest|tracing|std::(fs|net|env|thread|process)|Instant|SystemTime|::now\(\)").unwrap();
    for (path, text) in PURE.into_iter().flat_map(sources) {
        assert_eq!(impure.find(&text).map(|found| found.as_str()), None, "in {}", path.display());
    }
}
