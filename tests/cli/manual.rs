//! `--version`, completions and the man pages.

use crate::support::assert_has;
use crate::support::binary::Operator;

#[test]
fn the_binary_describes_itself() {
    let operator = Operator::new();
    assert_eq!(operator.ok("--version").trim(), concat!("schedtop ", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&operator.ok(&format!("completions {shell}")), &["drain", "node-vcores"]);
    }
    assert_has(&operator.ok("man"), &[".TH schedtop 1", "schedtop demo"]);
    let folder = operator.home().join("man/man1");
    operator.ok(&format!("man {}", folder.display()));
    assert_has(&std::fs::read_to_string(folder.join("schedtop-node-drain.1")).unwrap(), &["deadline"]);
}
