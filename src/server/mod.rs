//! The HTTP API of a schedtop server, which serves the local scheduler or a simulation.

mod actions;
mod auth;
mod limits;
pub mod listen;
mod metrics;
mod reply;
mod stream;
mod submissions;
mod upload_budget;
mod views;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::{Extension, Router};
use strum::VariantArray;

use self::auth::AccessControl;
use self::limits::{TokenQuota, UnauthenticatedConnections};
use self::listen::Listener;
use self::upload_budget::UploadBudget;
use crate::local::Local;
use crate::local::open_file_limit::DescriptorLimit;
use crate::net::protocol::MAX_BODY_MIB;
use crate::net::state_dir::{StateDirError, StateLock, TokenKind};
use crate::session::Session;
use crate::source::embedded::hub::Hub;

const METRICS_PATH: &str = "/metrics";

/// The state that every request handler shares.
#[derive(Clone)]
pub struct ApiState {
    pub hub: Hub,
    /// A session whose source is `hub`.
    pub session: Session,
    /// The scheduler that runs commands, or `None` if the server plays a simulation.
    pub local: Option<Local>,
    /// How many connections may use one token at a time.
    pub max_connections: usize,
}

/// A server that has bound its sockets and loaded its tokens, but does not answer requests yet.
pub struct Server {
    listeners: Vec<Listener>,
    access: AccessControl,
    pub max_connections: usize,
}

impl Server {
    /// Loads or creates the tokens, and writes the server's loopback address into the state folder.
    pub fn new(
        listeners: Vec<Listener>,
        lock: &StateLock,
        descriptors: DescriptorLimit,
    ) -> Result<Self, StateDirError> {
        let max_connections = limits::max_connections(descriptors);
        let token = |kind: &TokenKind| Ok((lock.token(*kind)?, Arc::new(TokenQuota::new(*kind, max_connections))));
        let tokens = TokenKind::VARIANTS.iter().map(token).collect::<Result<_, StateDirError>>()?;
        if let Some(loopback) = listeners.last() {
            lock.publish_address(&loopback.url())?;
        }
        Ok(Self { listeners, access: AccessControl { tokens, hosts: auth::AllowedHosts::Any }, max_connections })
    }

    /// The URL of the address that the user asked to listen on.
    pub fn url(&self) -> String {
        self.listeners.first().map(Listener::url).unwrap_or_default()
    }

    /// Starts answering requests in the background, for as long as the Tokio runtime lasts.
    pub fn start(self, api: ApiState) {
        let routes = routes().with_state(api);
        for listener in self.listeners {
            let check_access =
                from_fn_with_state(AccessControl { hosts: listener.hosts(), ..self.access.clone() }, auth::check);
            tokio::spawn(
                listener
                    .serve(routes.clone().layer(check_access), UnauthenticatedConnections::new(self.max_connections)),
            );
        }
    }
}

fn routes() -> Router<ApiState> {
    views::routes()
        .merge(actions::routes())
        .route("/v1/apps", post(submissions::submit).layer(Extension(UploadBudget::default())))
        .route("/v1/apps/{id}", get(submissions::app))
        .route("/v1/apps/{id}/tasks", get(submissions::tasks))
        .route("/v1/tasks/{id}", get(submissions::task))
        .route("/v1/tasks/{id}/log", get(submissions::log))
        .route("/v1/stream", get(stream::stream))
        .route(METRICS_PATH, get(metrics::metrics))
        .layer(DefaultBodyLimit::max(MAX_BODY_MIB << 20))
}
