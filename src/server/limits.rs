//! Limits the connections and the memory that callers may use, so that one kind of caller cannot lock another out.
//!
//! A connection counts against a token's quota once it has presented that token. Until then it is in a separate pool,
//! whose oldest connection is closed when the pool is full. Callers without a token can therefore only evict each
//! other.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;

use super::reply::ApiError;
use crate::local::open_file_limit::DescriptorLimit;
use crate::net::state_dir::TokenKind;

/// The limit on connections in each pool, if there are enough file descriptors.
const MAX_CONNECTIONS: u64 = 256;
/// How many pools share the file descriptors: one for each of the three tokens, and one for the unauthenticated
/// connections of each of the two listeners.
const POOLS: u64 = 5;
/// The limit, for each token, on replies that have been built but that their callers have not yet read.
const MAX_UNSENT_MIB: u32 = 64;

/// The limits that all callers with the same token share.
pub struct TokenQuota {
    pub kind: TokenKind,
    max_connections: usize,
    connections: Arc<Semaphore>,
    unsent_kib: Arc<Semaphore>,
}

/// One connection's share of a token's quota. It is empty until the connection has presented a token.
#[derive(Clone, Default)]
pub struct ConnectionPermit(Arc<OnceLock<OwnedSemaphorePermit>>);

/// The connections of one listener that have not presented a token yet, oldest first.
pub struct UnauthenticatedConnections {
    capacity: usize,
    waiting: VecDeque<(ConnectionPermit, AbortHandle)>,
}

/// Part of a reply, which counts against a quota until it has been sent and dropped.
struct CountedBytes {
    bytes: Bytes,
    _permit: OwnedSemaphorePermit,
}

/// How many connections each pool may hold, given the process's file descriptors.
pub fn max_connections(descriptors: DescriptorLimit) -> usize {
    (descriptors.for_connections() / POOLS).clamp(4, MAX_CONNECTIONS) as usize
}

impl TokenQuota {
    pub fn new(kind: TokenKind, max_connections: usize) -> Self {
        let connections = Arc::new(Semaphore::new(max_connections));
        Self {
            kind,
            max_connections,
            connections,
            unsent_kib: Arc::new(Semaphore::new((MAX_UNSENT_MIB << 10) as usize)),
        }
    }

    /// Counts a connection against this quota, unless it is already counted. Fails if the quota is full.
    pub fn count_connection(&self, permit: &ConnectionPermit) -> Result<(), ApiError> {
        if permit.0.get().is_none() {
            let acquired = Arc::clone(&self.connections)
                .try_acquire_owned()
                .map_err(|_| busy(&format!("this token is at its limit of {} connections", self.max_connections)))?;
            let _ = permit.0.set(acquired);
        }
        Ok(())
    }

    /// Returns the same bytes, which now count against this quota for as long as they are held. A chunk that is larger
    /// than the limit takes the whole quota.
    pub fn count_bytes(&self, bytes: Bytes) -> Result<Bytes, ApiError> {
        let kib = u32::try_from(bytes.len() >> 10).unwrap_or(u32::MAX).min(MAX_UNSENT_MIB << 10);
        match Arc::clone(&self.unsent_kib).try_acquire_many_owned(kib) {
            Ok(permit) => Ok(Bytes::from_owner(CountedBytes { bytes, _permit: permit })),
            Err(_) => Err(busy(&format!("callers with this token have left {MAX_UNSENT_MIB} MiB of replies unread"))),
        }
    }
}

fn busy(why: &str) -> ApiError {
    ApiError(StatusCode::SERVICE_UNAVAILABLE, format!("{why}; try again when a connection has closed"))
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl UnauthenticatedConnections {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, waiting: VecDeque::new() }
    }

    /// Adds a new connection, and closes the oldest one if the pool is full. `connection` is the task that serves the
    /// new connection.
    pub fn add(&mut self, permit: ConnectionPermit, connection: AbortHandle) {
        self.waiting.retain(|(permit, connection)| permit.0.get().is_none() && !connection.is_finished());
        if self.waiting.len() >= self.capacity
            && let Some((_, oldest)) = self.waiting.pop_front()
        {
            oldest.abort();
        }
        self.waiting.push_back((permit, connection));
    }
}
