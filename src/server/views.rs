//! The routes that read the cluster: the server's description, its load, and the same rows that `schedtop get` prints.

use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::HeaderValue;
use axum::routing::get;
use serde::Deserialize;
use serde_json::json;

use super::ApiState;
use super::reply::{ApiError, ApiResult, json, json_with};
use crate::clock::wall_clock;
use crate::listing::export::ListingFormat;
use crate::listing::topics::TopicKind;
use crate::listing::{self, view_filter};
use crate::local::api_types::LocalError;
use crate::local::job::TASKS_PER_APP;
use crate::local::{APPS_AT_ONCE, MOST_QUEUES, NAMES_AT_ONCE_MIB, TASKS_AT_ONCE};
use crate::model::interest::{Interest, Interests};
use crate::model::load::Load;
use crate::model::snapshot::Snapshot;
use crate::model::time::Clock;
use crate::net::protocol::MAX_BODY_MIB;

/// The header that says what is missing from a list, if anything is.
const GAP_HEADER: &str = "schedtop-gap";

/// The query parameters of a list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListQuery {
    filter: Option<String>,
}

pub fn routes() -> Router<ApiState> {
    use TopicKind::{Apps, Events, Nodes, Pending, Preemptions, Queues, Tasks, Users};
    let fixed = Router::new().route("/v1", get(about)).route("/v1/load", get(load));
    [Nodes, Queues, Users, Apps, Tasks, Pending, Preemptions, Events].into_iter().fold(fixed, |routes, kind| {
        routes.route(&format!("/v1/{kind}"), get(move |api, parameters| list(kind, api, parameters)))
    })
}

impl ApiState {
    /// Reads a snapshot that answers all of `interests`. Fails if the server is stopping and cannot answer them.
    pub(super) async fn read(&self, interests: Interests) -> Result<Snapshot, ApiError> {
        let snapshot = self.session.read(interests.clone(), Duration::ZERO).await;
        let is_answered = interests.iter().all(|interest| snapshot.status(interest).read_at().is_some());
        is_answered.then_some(snapshot).ok_or_else(|| LocalError::Stopping.into())
    }
}

async fn about(State(api): State<ApiState>) -> ApiResult {
    let snapshot = api.read([Interest::Cluster].into()).await?;
    let cluster = snapshot.cluster.get();
    json(&json!({
        "api": 1,
        "product": cluster.map(|cluster| &cluster.product),
        "policy": cluster.map(|cluster| &cluster.policy),
        "simulated": api.local.is_none(),
        "limits": {
            "body_mib": MAX_BODY_MIB,
            "connections": api.max_connections,
            "tasks_per_app": TASKS_PER_APP,
            "live_apps": APPS_AT_ONCE,
            "live_tasks": TASKS_AT_ONCE,
            "live_names_mib": NAMES_AT_ONCE_MIB,
            "queues": MOST_QUEUES,
        },
    }))
}

async fn load(State(api): State<ApiState>) -> ApiResult {
    json(&api.read([Interest::Load].into()).await?.load.get().map(Load::summary))
}

async fn list(kind: TopicKind, State(api): State<ApiState>, Query(parameters): Query<ListQuery>) -> ApiResult {
    let filter = view_filter::parse(&parameters.filter.unwrap_or_default(), kind);
    let filter = filter.map_err(|error| ApiError::bad_request(format!("in the filter: {error}")))?;
    let query = listing::Query { filter, ..listing::Query::all(kind.unscoped()) };
    let snapshot = api.read(query.topic.interests()).await?;
    let clock = Clock { now: snapshot.now(wall_clock()), zone: jiff::tz::TimeZone::UTC };
    let listing = query.run(&snapshot, clock.now);
    let mut response = json_with(|out| listing.export(ListingFormat::Json, &clock, out))?;
    if let Some(gap) = listing.gap.and_then(|gap| HeaderValue::try_from(gap.to_string()).ok()) {
        response.headers_mut().insert(GAP_HEADER, gap);
    }
    Ok(response)
}
