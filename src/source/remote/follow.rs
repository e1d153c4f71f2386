//! Reads a server's stream of deltas, and reconnects to resume it when it breaks.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::resync;
use crate::clock::wall_clock;
use crate::debug_log::printable;
use crate::model::cluster::SchedulerLocation;
use crate::model::interest::{Interest, Interests};
use crate::model::log::Log;
use crate::model::snapshot::{Delta, Snapshot};
use crate::model::table::{Reading, Status};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::net::client::{Client, ClientError, clock_lead_ms, parse, read_more};
use crate::net::protocol::{ACCESS_HEADER, READ_ONLY, StreamLine, StreamPosition, StreamQuery};

/// How long to wait before reconnecting.
pub const RETRY_DELAY: Duration = Duration::from_millis(500);
/// A server sends a line every second, so a stream that is silent for this long is broken.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// A smaller difference between the clocks is ignored, since it may be only the time that the reply took.
const MIN_SKEW_MS: i64 = 2_000;

/// The state that is kept across connections, so that a new connection can resume where the last one broke.
#[derive(Default)]
struct StreamFollower {
    /// The snapshot exactly as the server sent it. Its tables are not marked stale when the stream breaks.
    snapshot: Snapshot,
    /// Where to resume the stream.
    position: Option<StreamPosition>,
    /// When the last line arrived, on the server's clock.
    last_received: Option<Time>,
    /// How far the server's clock is ahead of ours.
    clock_lead_ms: i64,
    /// Whether the reader's tables have been marked as failed, so that they must be sent again after reconnecting.
    is_broken: bool,
}

/// Passes the server's deltas for `interests` on until `deltas` closes. It reconnects after a failure, and whenever the
/// interests change.
pub async fn run(client: &Client, mut interests: watch::Receiver<Interests>, deltas: &mpsc::Sender<Vec<Delta>>) {
    let mut follower = StreamFollower::default();
    while !deltas.is_closed() {
        let mut wanted = interests.borrow_and_update().clone();
        // The cluster's row is always needed, because it carries the clock from which every age is computed.
        wanted.insert(Interest::Cluster);
        let error = tokio::select! {
            Err(error) = follower.follow(client, &wanted, deltas) => error,
            Ok(()) = interests.changed() => continue,
            else => return,
        };
        tracing::warn!(error = %printable(&error), "the server's stream broke");
        follower.is_broken = true;
        let status = match error.status() {
            Status::Stale { why, .. } => Status::Stale { at: follower.last_received, why },
            other => other,
        };
        let _ = deltas.send(status_deltas(&wanted, &status)).await;
        sleep(RETRY_DELAY).await;
    }
}

impl StreamFollower {
    /// Opens the stream and passes its lines on until it fails or `deltas` closes.
    ///
    /// The future is safe to cancel, because each line is applied and passed on with no await in between.
    async fn follow(
        &mut self,
        client: &Client,
        wanted: &Interests,
        deltas: &mpsc::Sender<Vec<Delta>>,
    ) -> Result<(), ClientError> {
        let query = StreamQuery {
            interests: Some(serde_json::to_string(wanted)?),
            after: self.position.as_ref().map(|held| serde_json::to_string(&held.cursor)).transpose()?,
            held: self.position.as_ref().map(|held| serde_json::to_string(&held.interests)).transpose()?,
        };
        let mut response = client.open(&["stream"], &query).await?;
        self.clock_lead_ms = clock_lead_ms(&response).filter(|lead| lead.abs() >= MIN_SKEW_MS).unwrap_or(0);
        let is_read_only = response.headers().get(ACCESS_HEADER).is_some_and(|access| access == READ_ONLY);
        let identity = is_read_only.then(|| Text::from("read-only token"));
        let mut buffer = Vec::new();
        let mut searched = 0;
        let mut read_timeout = client.timeout;
        loop {
            while let Some(end) = buffer[searched..].iter().position(|byte| *byte == b'\n') {
                let line = parse(&buffer[..searched + end])?;
                buffer.drain(..=std::mem::take(&mut searched) + end);
                let Ok(permit) = deltas.reserve().await else { return Ok(()) };
                permit.send(self.apply_line(line, wanted, identity.as_ref()));
                read_timeout = IDLE_TIMEOUT;
            }
            searched = buffer.len();
            let why = match timeout(read_timeout, read_more(&mut response, &mut buffer)).await {
                Ok(Ok(true)) => continue,
                Ok(Err(error @ ClientError::InvalidReply(_))) => return Err(error),
                Ok(_) => "the server closed the connection; trying again",
                Err(_) => "the server has stopped sending updates; trying again",
            };
            return Err(ClientError::Other(why.into()));
        }
    }

    /// Applies one line of the stream to our snapshot, and returns the deltas to pass on to the reader.
    fn apply_line(
        &mut self,
        StreamLine { cursor, mut deltas }: StreamLine,
        wanted: &Interests,
        identity: Option<&Text>,
    ) -> Vec<Delta> {
        let is_same_run = self.position.as_ref().is_some_and(|held| held.cursor.epoch == cursor.epoch);
        if matches!(deltas.first(), Some(Delta::Reset))
            && (is_same_run || resync::has_same_store(&self.snapshot, &deltas))
        {
            deltas = resync::changes(&self.snapshot, deltas);
        }
        for delta in &mut deltas {
            match delta {
                Delta::Cluster(Reading { value: Some(cluster), .. }) => {
                    let cluster = Arc::make_mut(cluster);
                    cluster.scheduler_location = SchedulerLocation::Elsewhere;
                    cluster.identity = identity.cloned();
                    cluster.times_lead_ms = self.clock_lead_ms;
                }
                Delta::Log(request, Reading { value: Some(log), .. }) => {
                    if let Some(held) = self.snapshot.logs.get(request).and_then(Reading::get) {
                        prepend(held, Arc::make_mut(log), request.bytes);
                    }
                }
                _ => {}
            }
            self.snapshot.apply(delta.clone());
        }
        self.position = Some(StreamPosition { cursor, interests: wanted.clone() });
        self.last_received = Some(self.snapshot.now(wall_clock()));
        if std::mem::take(&mut self.is_broken) {
            deltas.extend(self.snapshot.to_deltas_for(wanted).filter(|delta| !matches!(delta, Delta::Reset)));
        }
        deltas
    }
}

/// Puts the log that we hold in front of `added`, up to `max_bytes` in all. The stream carries only what was appended
/// to a log.
fn prepend(held: &Log, added: &mut Log, max_bytes: u64) {
    if added.start() == held.length {
        let room = usize::try_from(max_bytes).unwrap_or(usize::MAX).saturating_sub(added.tail.len());
        added.tail.splice(..0, held.tail[held.tail.len().saturating_sub(room)..].iter().copied());
    }
}

/// The deltas that give this status to every wanted table that a server sends. The tables keep their rows.
pub fn status_deltas(wanted: &Interests, status: &Status) -> Vec<Delta> {
    let is_served = |interest: &&Interest| !interest.is_derived() && **interest != Interest::TaskSweep;
    wanted.iter().filter(is_served).map(|interest| Delta::status(interest.clone(), status.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::app::App;
    use crate::model::table::Change;
    use crate::model::task::TaskScope;
    use crate::net::protocol::StreamCursor;

    /// A line with a reset and a whole snapshot. Each app is given as its id and its time of submission.
    fn snapshot(epoch: i64, apps: &[(&str, i64)]) -> StreamLine {
        let app = |(id, at): &(&str, i64)| App { id: (*id).into(), submitted: Some(Time(*at)), ..App::default() };
        let apps = Delta::Apps(Change::upsert(apps.iter().map(app), Status::pushed(Time(0))));
        StreamLine { cursor: StreamCursor { epoch, serial: 0 }, deltas: vec![Delta::Reset, apps] }
    }

    /// Sends `next` to a reader who knows two apps. Returns whether the reader was reset, and the apps that it then
    /// knows.
    fn after(next: StreamLine) -> (bool, Vec<String>) {
        let mut first = snapshot(1, &[("a", 10), ("b", 20)]);
        first.deltas.push(Delta::Tasks(TaskScope::All, Change::status(Status::pushed(Time(0)))));
        let mut follower = StreamFollower::default();
        let mut reader = Snapshot::default();
        follower.apply_line(first, &Interests::new(), None).into_iter().for_each(|delta| reader.apply(delta));
        let deltas = follower.apply_line(next, &Interests::new(), None);
        let starts_over = deltas.iter().any(|delta| matches!(delta, Delta::Reset));
        deltas.into_iter().for_each(|delta| reader.apply(delta));
        assert!(reader.tasks.is_empty(), "what the snapshot lacks is forgotten");
        (starts_over, reader.apps.iter().map(|app| app.id.to_string()).collect())
    }

    #[test]
    fn a_reader_who_fell_behind_catches_up_without_starting_over() {
        assert_eq!(after(snapshot(1, &[("c", 30)])), (false, vec!["c".into()]));
    }

    #[test]
    fn a_server_that_started_again_is_the_same_cluster_only_with_the_same_apps() {
        assert_eq!(after(snapshot(2, &[("b", 20), ("c", 30)])), (false, vec!["b".into(), "c".into()]));
        assert_eq!(after(snapshot(2, &[("b", 99)])), (true, vec!["b".into()]));
    }
}
