//! Events, from the differences between one poll and the next.

use crate::model::app::{App, AppState};
use crate::model::event::{Level, Subject};
use crate::model::listing::topics::nodes::tone;
use crate::model::listing::value::Tone;
use crate::model::node::Node;
use crate::model::preemption::Preemption;
use crate::model::queue::Queue;
use crate::model::table::{Change, Keyed, Table};
use crate::model::text::Text;
use crate::model::units;

/// An event that has no time or number yet.
pub struct Notice {
    pub level: Level,
    pub kind: String,
    pub subject: Subject,
    pub message: String,
}

/// What `describe` makes of each row that changed. The first reading is no change.
pub fn between<R: Keyed>(
    before: &Table<R>,
    change: &Change<R>,
    describe: fn(Option<&R>, &R) -> Option<Notice>,
) -> Vec<Notice> {
    let rows = change.upserted.iter().filter(|_| before.status.read_at().is_some());
    rows.filter_map(|row| describe(before.get(&row.key()).map(AsRef::as_ref), row)).collect()
}

fn with_note(message: String, note: Option<&Text>) -> String {
    message + &note.map(|note| format!(": {note}")).unwrap_or_default()
}

pub fn node(before: Option<&Node>, node: &Node) -> Option<Notice> {
    let (was, is) = (before.map(|node| node.state.word()), node.state.word());
    let message = match was {
        Some(was) if was == is => return None,
        Some(was) => format!("{is}, was {was}"),
        None => format!("joined, {is}"),
    };
    Some(Notice {
        level: if tone(&node.state) == Tone::Bad { Level::Warning } else { Level::Info },
        kind: format!("node-{is}"),
        subject: Subject::Node(node.id.clone()),
        message: with_note(message, node.report.as_ref()),
    })
}

pub fn app(before: Option<&App>, app: &App) -> Option<Notice> {
    let (kind, what) = match before {
        Some(before) if before.state == app.state && before.queue.name() != app.queue.name() => {
            ("moved", format!("moved from {} to {}", before.queue, app.queue))
        }
        Some(before) if before.state == app.state && before.priority != app.priority => {
            ("reprioritised", format!("now has priority {}", app.priority?.0))
        }
        Some(before) if before.state == app.state => return None,
        _ => (app.state.word(), format!("{} in {}", app.state.word(), app.queue)),
    };
    let went_wrong = matches!(app.state, AppState::Failed | AppState::Killed);
    Some(Notice {
        level: if app.state == AppState::Failed { Level::Warning } else { Level::Info },
        kind: format!("app-{kind}"),
        subject: Subject::App(app.id.clone()),
        message: with_note(
            format!("{} of {} {what}", app.name, app.user),
            app.diagnostics.as_ref().filter(|_| went_wrong),
        ),
    })
}

pub fn queue(before: Option<&Queue>, queue: &Queue) -> Option<Notice> {
    let is: &str = queue.state.into();
    let (kind, message) = match before {
        _ if !queue.partition.is_default() => return None,
        Some(before) if before.state == queue.state => return None,
        Some(before) => (is, format!("{is}, was {}", <&str>::from(before.state))),
        None => ("added", "added".into()),
    };
    Some(Notice { level: Level::Info, kind: format!("queue-{kind}"), subject: Subject::Queue(queue.key()), message })
}

pub fn preemption(entry: &Preemption) -> Notice {
    let message = format!("lost {} in {}", units::counted(entry.tasks, "task"), entry.queue);
    Notice { level: Level::Info, kind: "preempted".into(), subject: Subject::App(entry.app.clone()), message }
}

pub fn takeover(before: Option<&Text>, now: Option<&Text>) -> Notice {
    let (kind, message) = match (before, now) {
        (Some(before), Some(now)) if before != now => ("failover", format!("{now} took over from {before}")),
        _ => ("restart", "the ResourceManager started again".into()),
    };
    Notice { level: Level::Warning, kind: kind.into(), subject: Subject::Cluster, message }
}
