//! One look at a cluster's alerts, helped by what the last `check` saw.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use serde::{Deserialize, Serialize};

use super::invocation::{Invocation, require};
use crate::clock::wall_clock;
use crate::debug_log::OkOrLog;
use crate::diagnose::alerts::{Cadence, History, Judgement};
use crate::model::interest::Interest;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Status};
use crate::session::Session;
use crate::settings::files::write_durably;
use crate::settings::paths::file_name;
use crate::settings::private;

pub struct Look {
    pub snapshot: Snapshot,
    pub judgement: Judgement,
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
    /// Reads what the alerts need, and `extra` too. With a `window`, it reads again after that long.
    pub async fn take(
        invocation: &Invocation,
        session: &Session,
        extra: &[Interest],
        window: Duration,
    ) -> anyhow::Result<Self> {
        let path = invocation.paths.state_dir.join("check").join(file_name(session.name().raw()) + ".json");
        let mut snapshot = Snapshot::default();
        let mut history = if private::trust(&path).is_ok() { last_sample(&path) } else { History::default() };
        let mut judgement = Judgement::default();
        let mut interests = Interest::overview();
        interests.remove(&Interest::Alerts);
        interests.extend(extra.iter().cloned());
        let mut subscription = session.subscribe(interests);
        subscription.settle(&mut snapshot).await;
        for pause in [Duration::ZERO].into_iter().chain(Some(window).filter(|window| !window.is_zero())) {
            subscription.watch_for(pause, &mut snapshot).await;
            if Interest::VITAL.chunks(1).all(|interest| require(&snapshot, interest).is_err()) {
                require(&snapshot, &Interest::VITAL)?;
            }
            let now = snapshot.now(wall_clock());
            judgement = history.look(&snapshot, &invocation.settings.alerts, Cadence::Occasional, now);
            let change = snapshot.alerts.diff(judgement.alerts.clone(), Status::pushed(now));
            snapshot.apply(Delta::Alerts(Change { gap: judgement.gap(), ..change }));
        }
        Ok(Self { snapshot, judgement, history, path })
    }

    /// Keeps what was seen for the next look.
    pub fn remember(&self) -> anyhow::Result<()> {
        let sample = serde_json::to_vec(&Sample { version: 1, history: self.history.clone() })?;
        write_durably(&self.path, &sample).map_err(|cause| {
            anyhow!(
                "cannot keep this sample in {}, so nothing that must last would ever be reported: {cause}; \
                 set XDG_STATE_HOME to a folder that this user can write to",
                self.path.display()
            )
        })
    }
}

/// Without one, rates and durations start again.
fn last_sample(path: &Path) -> History {
    let sample = std::fs::read(path).and_then(|bytes| Ok(serde_json::from_slice::<Sample>(&bytes)?));
    let sample = sample.ok_or_log("read the last check's sample");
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
