//! Counts how much each live app has held over time, and when it first had a task.

use rustc_hash::FxHashMap;

use crate::model::app::App;
use crate::model::app_history::ResourceTime;
use crate::model::resources::Resources;
use crate::model::time::Time;
use crate::scheduler::event::TaskEvent;
use crate::scheduler::ids::AppKey;
use crate::scheduler::state::ask::TaskRef;

/// The counts of the live apps that have had a task.
#[derive(Default)]
pub struct ResourceMeter(FxHashMap<AppKey, AppMeter>);

struct AppMeter {
    launched: Time,
    counted: ResourceTime,
    held: Resources,
}

impl ResourceMeter {
    pub fn observe(&mut self, task: TaskRef, event: TaskEvent, time: Time) {
        let sign = match event {
            TaskEvent::Placed { .. } => 1,
            TaskEvent::Ended { .. } => -1,
            _ => return,
        };
        let new = || AppMeter { launched: time, counted: ResourceTime::default(), held: Resources::default() };
        let meter = self.0.entry(task.app).or_insert_with(new);
        meter.counted = meter.counted.advanced(&meter.held, time);
        meter.held += &Resources::new(sign * task.size.memory_mb, sign * task.size.vcores);
    }

    /// Adds the counts of `app` to its row.
    pub fn complete(&self, app: AppKey, row: App) -> App {
        let meter = self.0.get(&app);
        let nothing_yet = ResourceTime { until: row.submitted.unwrap_or_default(), ..ResourceTime::default() };
        App {
            launched: meter.map(|meter| meter.launched),
            attempts: meter.is_none().then_some(0),
            resource_time: Some(meter.map_or(nothing_yet, |meter| meter.counted)),
            ..row
        }
    }

    pub fn forget(&mut self, app: AppKey) {
        self.0.remove(&app);
    }
}
