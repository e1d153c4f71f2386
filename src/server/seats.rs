//! How much of the server each caller may take, so that no caller keeps another kind out.
//!
//! A connection counts against its token once it has shown one. Until then it waits in a lobby, from which the oldest
//! is put out when that is full. So callers with no token can only push each other out.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;

use super::reply::Problem;
use crate::local::descriptors::Descriptors;
use crate::net::state_dir::TokenKind;

/// For each token, and in each lobby.
const MOST_CONNECTIONS: u64 = 256;
/// Three tokens, and the lobbies of two listeners.
const POOLS: u64 = 5;
/// Of replies that have been made and that their callers have yet to take, for each token.
const UNSENT_MIB: u32 = 64;

/// What the callers with one token share.
pub struct Quota {
    pub kind: TokenKind,
    most_connections: usize,
    connections: Arc<Semaphore>,
    unsent_kib: Arc<Semaphore>,
}

/// One connection's place in a quota, once it has one.
#[derive(Clone, Default)]
pub struct Seat(Arc<OnceLock<OwnedSemaphorePermit>>);

/// The connections of one listener that have shown no token, oldest first.
pub struct Lobby {
    size: usize,
    waiting: VecDeque<(Seat, AbortHandle)>,
}

/// Part of a reply, which counts against its quota until it has been sent.
struct Counted {
    bytes: Bytes,
    _permit: OwnedSemaphorePermit,
}

pub fn most_connections(descriptors: Descriptors) -> usize {
    (descriptors.for_connections() / POOLS).clamp(4, MOST_CONNECTIONS) as usize
}

impl Quota {
    pub fn new(kind: TokenKind, most_connections: usize) -> Self {
        let connections = Arc::new(Semaphore::new(most_connections));
        Self { kind, most_connections, connections, unsent_kib: Arc::new(Semaphore::new((UNSENT_MIB << 10) as usize)) }
    }

    pub fn seat(&self, seat: &Seat) -> Result<(), Problem> {
        if seat.0.get().is_none() {
            let permit = Arc::clone(&self.connections)
                .try_acquire_owned()
                .map_err(|_| busy(&format!("this token is at its limit of {} connections", self.most_connections)))?;
            let _ = seat.0.set(permit);
        }
        Ok(())
    }

    /// The same bytes, which are counted for as long as they are held. A part above the limit takes all of it.
    pub fn count(&self, bytes: Bytes) -> Result<Bytes, Problem> {
        let kib = u32::try_from(bytes.len() >> 10).unwrap_or(u32::MAX).min(UNSENT_MIB << 10);
        match Arc::clone(&self.unsent_kib).try_acquire_many_owned(kib) {
            Ok(permit) => Ok(Bytes::from_owner(Counted { bytes, _permit: permit })),
            Err(_) => Err(busy(&format!("callers with this token have left {UNSENT_MIB} MiB of replies unread"))),
        }
    }
}

fn busy(why: &str) -> Problem {
    Problem(StatusCode::SERVICE_UNAVAILABLE, format!("{why}; try again when one has closed"))
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Lobby {
    pub fn new(size: usize) -> Self {
        Self { size, waiting: VecDeque::new() }
    }

    /// `connection` is the task that serves it.
    pub fn enter(&mut self, seat: Seat, connection: AbortHandle) {
        self.waiting.retain(|(seat, connection)| seat.0.get().is_none() && !connection.is_finished());
        if self.waiting.len() >= self.size
            && let Some((_, oldest)) = self.waiting.pop_front()
        {
            oldest.abort();
        }
        self.waiting.push_back((seat, connection));
    }
}
