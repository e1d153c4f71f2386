//! Evaluates a cluster's alerts once, using the history that the last `schedtop check` saved.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use serde::{Deserialize, Serialize};

use super::invocation::{Invocation, require_fresh};
use crate::clock::wall_clock;
use crate::debug_log::OkOrLog;
use crate::diagnose::alerts::{AlertEvaluation, AlertState, Cadence};
use crate::model::interest::Interest;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Change, Status};
use crate::session::{Session, Subscription};
use crate::settings::file_permissions;
use crate::settings::files::write_durably;
use crate::settings::paths::file_name;

/// One evaluation of a cluster's alerts, with the snapshot that it was made from.
pub struct AlertCheck {
    pub snapshot: Snapshot,
    /// The watch that fills `snapshot`, through which more can be read.
    pub subscription: Subscription,
    pub judgement: AlertEvaluation,
    history: AlertState,
    /// The file in which this cluster's history is saved.
    path: PathBuf,
}

/// The file that one `check` saves for the next, so that alerts on rates and durations work when it runs from cron.
#[derive(Serialize, Deserialize)]
struct HistoryFile {
    version: u32,
    history: AlertState,
}

impl AlertCheck {
    /// Reads the data that the alerts need, along with `extra`, and evaluates them. If `window` is not zero, watches
    /// for that long and evaluates them again.
    pub async fn run(
        invocation: &Invocation,
        session: &Session,
        extra: &[Interest],
        window: Duration,
    ) -> anyhow::Result<Self> {
        let path = invocation.paths.state_dir.join("check").join(file_name(session.name().raw()) + ".json");
        let mut snapshot = Snapshot::default();
        let mut history =
            if file_permissions::check_trusted(&path).is_ok() { load_history(&path) } else { AlertState::default() };
        let mut judgement = AlertEvaluation::default();
        let mut interests = Interest::overview();
        interests.remove(&Interest::Alerts);
        interests.extend(extra.iter().cloned());
        let mut subscription = session.subscribe(interests);
        subscription.wait_until_loaded(&mut snapshot).await;
        for pause in [Duration::ZERO].into_iter().chain(Some(window).filter(|window| !window.is_zero())) {
            subscription.watch_for(pause, &mut snapshot).await;
            // Give up only if none of the vital tables could be read.
            if Interest::VITAL.chunks(1).all(|interest| require_fresh(&snapshot, interest).is_err()) {
                require_fresh(&snapshot, &Interest::VITAL)?;
            }
            let activities = invocation.settings.alerts.activity_interests(&snapshot, snapshot.now(wall_clock()));
            subscription.read_more(activities, &mut snapshot).await;
            let now = snapshot.now(wall_clock());
            judgement = history.evaluate(&snapshot, &invocation.settings.alerts, Cadence::Occasional, now);
            let change = snapshot.alerts.diff(judgement.alerts.clone(), Status::pushed(now));
            snapshot.apply(Delta::Alerts(Change { gap: judgement.gap(), ..change }));
        }
        Ok(Self { snapshot, subscription, judgement, history, path })
    }

    /// Saves the history for the next check.
    pub fn save_history(&self) -> anyhow::Result<()> {
        let file = serde_json::to_vec(&HistoryFile { version: 1, history: self.history.clone() })?;
        write_durably(&self.path, &file).map_err(|cause| {
            anyhow!(
                "cannot keep this sample in {}, so alerts that need two samples would never fire: {cause}; \
                 set XDG_STATE_HOME to a folder that this user can write to",
                self.path.display()
            )
        })
    }
}

/// Reads the saved history. If there is none that can be read, rates and durations are measured afresh.
fn load_history(path: &Path) -> AlertState {
    let file = std::fs::read(path).and_then(|bytes| Ok(serde_json::from_slice::<HistoryFile>(&bytes)?));
    let file = file.ok_or_log("read the last check's sample");
    file.filter(|file| file.version == 1).map(|file| file.history).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_whole() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v1/check/prod.json");
        let stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(load_history(&path)).unwrap(), stored["history"]);
    }
}
