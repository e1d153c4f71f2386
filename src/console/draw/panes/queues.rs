//! The summary of the queues pane, which counts the queues that need attention, and the legend for their bars.

use ratatui::text::Span;

use crate::console::draw::ConsoleScene;
use crate::console::look::theme::ThemeRole;
use crate::listing::allocation::held;
use crate::model::queue::{Queue, QueueKind, QueueState};

pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let count = |role, label: &str, test: &dyn Fn(&Queue) -> bool| {
        let queues = scene.snapshot.queues.iter().filter(|queue| queue.kind == QueueKind::Leaf && test(queue)).count();
        (queues > 0).then(|| scene.look.span(role, format!("{queues} {label}")))
    };
    let borrows = |queue: &Queue| {
        held(scene.snapshot, queue)
            .zip(queue.guaranteed.as_ref())
            .is_some_and(|(held, guaranteed)| held > guaranteed.memory_mb)
    };
    [
        count(ThemeRole::Held, "stopped", &|queue| queue.state != QueueState::Running && queue.partition.is_default()),
        count(ThemeRole::Borrowed, "borrowing", &borrows),
        count(ThemeRole::Waiting, "with work waiting", &|queue| queue.pending_tasks > Some(0)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn legend(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let look = scene.look;
    let glyphs = scene.look.glyphs;
    let entries = [
        (glyphs.filled, "held  "),
        (glyphs.guarantee, "guarantee  "),
        (glyphs.borrowed, "borrowed  "),
        (glyphs.maximum, "max"),
    ];
    // Slurm's partitions have no guarantees.
    entries
        .into_iter()
        .filter(|_| !scene.snapshot.is_slurm())
        .map(|(sign, word)| look.span(ThemeRole::Muted, format!("{sign} {word}")))
        .collect()
}
