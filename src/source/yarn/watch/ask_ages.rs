//! Works out how long each of an app's asks has been waiting.

use crate::model::app::{App, AppState};
use crate::model::time::{Since, Time};

/// Sets the time since which each ask of `app` has waited, given the same app at the poll `before`.
///
/// YARN does not say when an ask was made, so an ask is dated from when we first saw it. The exception is a master's
/// ask, which is as old as its attempt.
pub fn date_asks(app: &mut App, before: Option<&App>, now: Time) {
    let earlier = before.filter(|before| before.state == app.state).and_then(|before| before.asks.as_ref());
    let attempt = app.attempt.filter(|_| app.state == AppState::Accepted);
    let exactly = attempt.map(|attempt| Since::Exactly(attempt.started));
    for ask in app.asks.iter_mut().flatten() {
        let same = earlier.into_iter().flatten().find(|old| old.priority == ask.priority && old.size == ask.size);
        ask.since = exactly.or(same.and_then(|old| old.since)).or(Some(Since::AtLeast(now)));
    }
}
