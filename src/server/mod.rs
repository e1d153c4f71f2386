//! The HTTP API over an embedded source.

mod actions;
mod commands;
mod guard;
pub mod listen;
mod metrics;
mod reply;
mod stream;
mod views;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};

use self::guard::Guard;
use self::listen::{Listener, Seats};
use crate::source::embedded::hub::Hub;
use crate::source::gate::Access;
use crate::source::local::Local;
use crate::source::local::folder::{Claim, FolderError};
use crate::source::remote::protocol::BODY_MIB;
use crate::source::session::Session;

/// What the handlers work on.
#[derive(Clone)]
pub struct Api {
    pub hub: Hub,
    /// On the hub.
    pub session: Session,
    /// Absent from a simulation.
    pub local: Option<Local>,
}

/// Bound, and with its tokens, but not yet answering.
pub struct Server {
    listeners: Vec<Listener>,
    guard: Guard,
}

impl Server {
    pub fn new(listeners: Vec<Listener>, claim: &Claim) -> Result<Self, FolderError> {
        let token = |access| claim.token(access).map(|token| (access, token));
        let tokens = Arc::new([token(Access::ReadOnly)?, token(Access::ReadWrite)?]);
        listeners.last().map(|nearest| claim.announce(&nearest.url())).transpose()?;
        Ok(Self { listeners, guard: Guard { tokens, hosts: guard::Hosts::Any } })
    }

    pub fn url(&self) -> String {
        self.listeners.first().map(Listener::url).unwrap_or_default()
    }

    /// Answers for as long as the runtime lasts.
    pub fn start(self, api: Api) {
        let (routes, seats) = (routes().with_state(api), Seats::default());
        for listener in self.listeners {
            let guard = from_fn_with_state(Guard { hosts: listener.hosts(), ..self.guard.clone() }, guard::check);
            tokio::spawn(listener.serve(routes.clone().layer(guard), seats.clone()));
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
        .route("/metrics", get(metrics::metrics))
        .layer(DefaultBodyLimit::max(BODY_MIB << 20))
}
