//! Limits how many large job descriptions the server holds in memory at a time.
//!
//! A request that would exceed the limit is not refused. Its body stays unread until earlier requests have finished.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::reply::ApiError;
use crate::net::protocol::MAX_BODY_MIB;

const MAX_BODY_BYTES: u32 = (MAX_BODY_MIB << 20) as u32;
/// The limit on the bodies that are held together.
const MAX_HELD_BYTES: usize = 2 * MAX_BODY_BYTES as usize;
/// A body of up to this size never waits. The limit on connections bounds the memory that such bodies take.
const SMALL_BODY_BYTES: u32 = 64 << 10;
/// How long a caller may take to send its body. Without this, a caller that stalls would hold up the others for ever.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// The bytes that are left for request bodies.
#[derive(Clone)]
pub struct UploadBudget {
    bytes: Arc<Semaphore>,
    read_timeout: Duration,
}

/// A request's body, which counts against the budget until `permit` is dropped.
pub struct Upload<'a> {
    pub body: Bytes,
    pub permit: Option<SemaphorePermit<'a>>,
}

impl Default for UploadBudget {
    fn default() -> Self {
        Self { bytes: Arc::new(Semaphore::new(MAX_HELD_BYTES)), read_timeout: READ_TIMEOUT }
    }
}

impl UploadBudget {
    /// Waits until the budget has room for the body of `request`, and then reads the body. A body of unknown length
    /// counts as the largest that is allowed.
    pub async fn read(&self, request: Request) -> Result<Upload<'_>, ApiError> {
        let declared = request.body().size_hint().upper().and_then(|length| u32::try_from(length).ok());
        let length = declared.unwrap_or(MAX_BODY_BYTES).min(MAX_BODY_BYTES);
        let permit = if length > SMALL_BODY_BYTES { self.bytes.acquire_many(length).await.ok() } else { None };
        match tokio::time::timeout(self.read_timeout, Bytes::from_request(request, &())).await {
            Ok(Ok(body)) => Ok(Upload { body, permit }),
            Ok(Err(rejection)) => Err(ApiError(rejection.status(), rejection.body_text())),
            Err(_) => Err(ApiError(
                StatusCode::REQUEST_TIMEOUT,
                format!("the job did not arrive within {} s; submit it again", self.read_timeout.as_secs()),
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use futures_util::FutureExt;

    use super::*;

    fn request(bytes: usize) -> Request {
        Request::new(Body::from(vec![b' '; bytes]))
    }

    #[tokio::test]
    async fn a_large_body_waits_for_room_and_a_small_one_does_not() {
        let budget = UploadBudget::default();
        let earlier = budget.bytes.try_acquire_many(2 * MAX_BODY_BYTES).unwrap();
        let mut large = Box::pin(budget.read(request(1 << 20)));
        assert!((&mut large).now_or_never().is_none());
        assert!(budget.read(request(1000)).await.is_ok_and(|upload| upload.body.len() == 1000));

        drop(earlier);
        let upload = large.await.ok().unwrap();
        assert_eq!((upload.body.len(), budget.bytes.available_permits()), (1 << 20, MAX_HELD_BYTES - (1 << 20)));
    }

    #[tokio::test]
    async fn a_caller_that_stalls_gives_its_room_back() {
        let budget = UploadBudget { read_timeout: Duration::ZERO, ..UploadBudget::default() };
        let stalled = Body::from_stream(futures_util::stream::pending::<std::io::Result<Bytes>>());
        let error = budget.read(Request::new(stalled)).await.err().unwrap();
        assert_eq!((error.0, budget.bytes.available_permits()), (StatusCode::REQUEST_TIMEOUT, MAX_HELD_BYTES));
    }
}
