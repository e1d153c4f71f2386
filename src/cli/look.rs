//! One look at a cluster's alerts, helped by what the last `check` saw.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::invocation::{Invocation, require};
use super::warn;
use crate::diagnose::alerts::{Cadence, History};
use crate::model::interest::Interest;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::Status;
use crate::settings::files::write_durably;
use crate::settings::paths::file_name;
use crate::source::session::Session;
use crate::source::wall_clock;

pub struct Look {
    pub snapshot: Snapshot,
    history: History,
    path: PathBuf,
}

/// What one `check` leaves for the next, so that rates and durations work from cron.
#[derive(Serialize, Deserialize)]
struct Sample {
    version: u32,
    history: History,
}

impl Look {
    /// With a `window`, it looks again after that long.
    pub async fn take(invocation: &Invocation, session: &Session, window: Duration) -> anyhow::Result<Self> {
        let path = invocation.0.paths.state_dir.join("check").join(file_name(session.name().raw()) + ".json");
        let (mut snapshot, mut history) = (Snapshot::default(), last_sample(&path));
        let mut interests = Interest::overview();
        interests.remove(&Interest::Alerts);
        let mut subscription = session.subscribe(interests);
        subscription.settle(&mut snapshot).await;
        for pause in [Duration::ZERO].into_iter().chain(Some(window).filter(|window| !window.is_zero())) {
            subscription.watch_for(pause, &mut snapshot).await;
            require(&snapshot, &Interest::BEHIND_WAITS)?;
            let now = snapshot.now(wall_clock());
            let alerts = history.look(&snapshot, &invocation.0.settings.alerts, Cadence::Occasional, now);
            snapshot.apply(Delta::Alerts(snapshot.alerts.diff(alerts, Status::pushed(now))));
        }
        Ok(Self { snapshot, history, path })
    }

    /// Keeps what was seen for the next look.
    pub fn remember(self) -> Snapshot {
        let sample = Sample { version: 1, history: self.history };
        let write = || write_durably(&self.path, &serde_json::to_vec(&sample)?);
        if let Err(cause) = write() {
            warn(&format!("cannot keep this sample in {}, so rates will not work: {cause}", self.path.display()));
        }
        self.snapshot
    }
}

/// Without one, rates and durations start again.
fn last_sample(path: &Path) -> History {
    let sample = std::fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Sample>(&bytes).ok());
    sample.filter(|sample| sample.version == 1).map(|sample| sample.history).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_whole() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v1/check/prod.json");
        let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(last_sample(&path)).unwrap(), stored["history"]);
    }
}
