//! Lets several readers share one answer from the controller, whose admins see how many requests each user makes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::access::SlurmError;

/// A failure is shared only with the readers that were waiting for the same answer.
const FAILURE_SHARED_FOR: Duration = Duration::from_millis(500);

/// The latest answer to one question.
pub struct CachedRead<T>(Mutex<Option<CachedAnswer<T>>>);

struct CachedAnswer<T> {
    asked: Instant,
    answered: Instant,
    result: Result<Arc<T>, SlurmError>,
}

/// Which earlier answers a reader accepts.
#[derive(Clone, Copy)]
pub struct Freshness {
    pub asked_since: Instant,
    pub max_age: Duration,
}

impl<T> Default for CachedRead<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> CachedRead<T> {
    /// The latest answer if it is fresh enough, and otherwise that of `read`.
    pub async fn get(
        &self,
        wanted: Freshness,
        read: impl Future<Output = Result<T, SlurmError>>,
    ) -> Result<Arc<T>, SlurmError> {
        let mut latest = self.0.lock().await;
        let is_usable = |answer: &CachedAnswer<T>| {
            let max_age = if answer.result.is_ok() { wanted.max_age } else { FAILURE_SHARED_FOR };
            answer.asked >= wanted.asked_since && answer.answered.elapsed() <= max_age
        };
        // The old answer is dropped first, since a list of jobs can be large.
        let answer = match latest.take().filter(is_usable) {
            Some(answer) => answer,
            None => {
                let asked = Instant::now();
                let result = read.await.map(Arc::new);
                CachedAnswer { asked, answered: Instant::now(), result }
            }
        };
        latest.insert(answer).result.clone()
    }
}
