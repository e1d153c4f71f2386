//! Holds the source to those rules of `CONTRIBUTING.md` that a pattern can check.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;

use crate::layers::{files, sources};

#[test]
fn one_name_means_one_type() {
    // An indented `type` belongs to a trait, which gives it its name.
    let definition = Regex::new(r"(?m)^(?:(?:pub\S* )?type| *(?:pub\S* )?(?:struct|enum|trait)) (\w+)").unwrap();
    let mut places = BTreeMap::new();
    for (path, text) in sources("") {
        for name in definition.captures_iter(&text).map(|found| found[1].to_owned()) {
            if let Some(other) = places.insert(name.clone(), path.clone()) {
                panic!("{name} is defined in both {} and {}", other.display(), path.display());
            }
        }
    }
    assert!(places.contains_key("Snapshot"), "the pattern finds no types");
}

#[test]
fn each_file_and_each_public_type_has_a_doc_comment() {
    let public_type = Regex::new(r"(?m)^ *pub\S* (?:struct|enum|trait|type) (\w+)").unwrap();
    let end_of_item = Regex::new(r"\n\n|[;{}]\n").unwrap();
    for (path, text) in sources("") {
        assert!(text.starts_with("//!"), "{} does not say what it is for", path.display());
        for found in public_type.captures_iter(&text) {
            let preamble = end_of_item.split(&text[..found.get(0).unwrap().start()]).last().unwrap();
            assert!(preamble.contains("///"), "{} in {} has no doc comment", &found[1], path.display());
        }
    }
}

#[test]
fn one_let_binds_one_value() {
    let packed = Regex::new(r"let \((?:mut )?\w+(?:, (?:mut )?\w+)+\) =\s+\([^\n]*, [^\n]*\);").unwrap();
    for folder in ["src", "tests", "benches"] {
        for path in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)) {
            let text = std::fs::read_to_string(&path).unwrap();
            assert_eq!(packed.find(&text).map(|found| found.as_str()), None, "in {}", path.display());
        }
    }
}
