//! The HTTP API over an embedded source.

mod actions;
mod commands;
mod guard;
pub mod listen;
mod metrics;
mod reply;
mod seats;
mod stream;
mod views;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use strum::VariantArray;

use self::guard::Guard;
use self::listen::Listener;
use self::seats::{Lobby, Quota};
use crate::local::Local;
use crate::local::descriptors::Descriptors;
use crate::net::protocol::BODY_MIB;
use crate::net::state_dir::{Claim, FolderError, TokenKind};
use crate::session::Session;
use crate::source::embedded::hub::Hub;

const METRICS_PATH: &str = "/metrics";

/// What the handlers work on.
#[derive(Clone)]
pub struct Api {
    pub hub: Hub,
    /// On the hub.
    pub session: Session,
    /// Absent from a simulation.
    pub local: Option<Local>,
    /// For each token.
    pub most_connections: usize,
}

/// Bound, and with its tokens, but not yet answering.
pub struct Server {
    listeners: Vec<Listener>,
    guard: Guard,
    pub most_connections: usize,
}

impl Server {
    pub fn new(listeners: Vec<Listener>, claim: &Claim, descriptors: Descriptors) -> Result<Self, FolderError> {
        let most_connections = seats::most_connections(descriptors);
        let token = |kind: &TokenKind| Ok((claim.token(*kind)?, Arc::new(Quota::new(*kind, most_connections))));
        let tokens = TokenKind::VARIANTS.iter().map(token).collect::<Result<_, FolderError>>()?;
        listeners.last().map(|nearest| claim.announce(&nearest.url())).transpose()?;
        Ok(Self { listeners, guard: Guard { tokens, hosts: guard::Hosts::Any }, most_connections })
    }

    pub fn url(&self) -> String {
        self.listeners.first().map(Listener::url).unwrap_or_default()
    }

    /// Answers for as long as the runtime lasts.
    pub fn start(self, api: Api) {
        let routes = routes().with_state(api);
        for listener in self.listeners {
            let guard = from_fn_with_state(Guard { hosts: listener.hosts(), ..self.guard.clone() }, guard::check);
            tokio::spawn(listener.serve(routes.clone().layer(guard), Lobby::new(self.most_connections)));
        }
    }
}

fn routes() -> Router<Api> {
    views::routes()
        .merge(actions::routes())
        .route("/v1/apps", post(commands::submit))
        .route("/v1/apps/{id}", get(commands::app))
        .route("/v1/apps/{id}/tasks", get(commands::tasks))
        .route("/v1/tasks/{id}", get(commands::task))
        .route("/v1/tasks/{id}/log", get(commands::log))
        .route("/v1/stream", get(stream::stream))
        .route(METRICS_PATH, get(metrics::metrics))
        .layer(DefaultBodyLimit::max(BODY_MIB << 20))
}
