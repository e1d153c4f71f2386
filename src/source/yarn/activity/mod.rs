//! Asks running Spark and MapReduce apps what they are doing.

mod mapreduce;
mod spark;

use self::spark::ExecutorHeap;
use super::api::YarnApi;
use crate::model::activity::Activity;
use crate::model::app::AppId;
use crate::model::framework::Framework;
use crate::model::text::Text;

/// Reads one app's activity again and again, and remembers what does not change.
#[derive(Default)]
pub struct ActivityReader {
    framework: Option<Framework>,
    heap: Option<ExecutorHeap>,
}

impl ActivityReader {
    /// The app's activity, or why it is not known.
    pub async fn read(&mut self, api: &YarnApi, app: &AppId) -> Result<Activity, Text> {
        let framework = match self.framework {
            Some(known) => known,
            None => *self.framework.insert(Framework::of(&api.app(app).await?)),
        };
        match framework {
            Framework::Spark => spark::read(api, app, &mut self.heap).await,
            Framework::MapReduce => mapreduce::read(api, app).await,
            Framework::Tez | Framework::Flink | Framework::Other => {
                Err("only Spark and MapReduce apps are asked".into())
            }
        }
    }
}
