//! `why` on the recorded replies about real apps that failed.

use crate::support::assert_has;
use crate::support::failures::RecordedFailure;
use crate::support::waits;

/// `tests/yarn/failures.rs` staged these with real Spark and MapReduce, and saw each fix for memory work.
#[test]
fn recorded_failures_get_their_causes_words_and_fixes() {
    let recorded: Vec<RecordedFailure> = waits::load(include_bytes!("../fixtures/failures.json.zst"));
    assert!(recorded.len() >= 26);
    for failure in recorded {
        let verdict = failure.verdict();
        let found = (verdict["cause"].as_str(), verdict["fix"].as_str());
        assert_eq!(found, (Some(failure.cause.as_str()), failure.fix.as_deref()), "{}: {verdict}", failure.name);
        let detail = verdict["detail"].as_str().unwrap();
        assert_has(detail, &failure.words.iter().map(String::as_str).collect::<Vec<_>>());
        assert!(detail.len() < 500, "{detail}");
    }
}
