//! Queues: which are out of the ordinary, and how to read their bars.

use ratatui::text::Span;

use crate::console::draw::Scene;
use crate::console::look::theme::Role;
use crate::model::queue::{Queue, QueueKind, QueueState};

pub fn summary(scene: &Scene) -> Vec<Span<'static>> {
    let count = |role, words: &str, test: fn(&Queue) -> bool| {
        let queues = scene.snapshot.queues.iter().filter(|queue| queue.kind == QueueKind::Leaf && test(queue)).count();
        (queues > 0).then(|| scene.look.span(role, format!("{queues} {words}")))
    };
    let borrows = |queue: &Queue| {
        queue.used.as_ref().zip(queue.guaranteed.as_ref()).is_some_and(|(used, own)| used.memory_mb > own.memory_mb)
    };
    [
        count(Role::Held, "stopped", |queue| queue.state != QueueState::Running && queue.partition.is_default()),
        count(Role::Borrowed, "borrowing", borrows),
        count(Role::Waiting, "with work waiting", |queue| queue.pending_tasks > Some(0)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn legend(scene: &Scene) -> Vec<Span<'static>> {
    let look = scene.look;
    let glyphs = scene.look.glyphs;
    let entries = [
        (Role::Gauge, glyphs.filled, "allocated "),
        (Role::Text, glyphs.guarantee, "guarantee "),
        (Role::Borrowed, glyphs.borrowed, "borrowed "),
        (Role::Muted, glyphs.maximum, "max"),
    ];
    entries.into_iter().flat_map(|(role, sign, word)| [look.span(role, sign), look.span(Role::Muted, word)]).collect()
}
