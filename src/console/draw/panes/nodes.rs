//! The summary of the nodes pane: how many nodes are in each state.

use ratatui::text::Span;

use crate::console::draw::ConsoleScene;
use crate::listing::topics::nodes;
use crate::listing::value::Tone;
use crate::model::text::Text;
use crate::model::units;

/// Counts the nodes in each state. A reserved or silent node also counts as up. Until the nodes have been read, the
/// counts come from the cluster's totals.
pub fn summary(scene: &ConsoleScene) -> Vec<Span<'static>> {
    let snapshot = scene.snapshot;
    let mut counts = nodes::count_states(&snapshot.nodes);
    if snapshot.nodes.status.read_at().is_none()
        && let Some(totals) = snapshot.totals.get()
    {
        let known = [
            (Tone::Good, "live", totals.live_nodes),
            (Tone::Bad, "unhealthy", totals.unhealthy_nodes),
            (Tone::Bad, "lost", totals.lost_nodes),
        ];
        counts.extend(
            known
                .into_iter()
                .filter_map(|(tone, word, count)| Some(((tone, word.into()), count.filter(|count| *count > 0)?))),
        );
    }
    let mut states: Vec<_> = counts.into_iter().collect();
    states.sort_by_key(|((tone, _), _)| *tone != Tone::Good);
    let span = |((tone, word), count): ((Tone, Text), i64)| {
        scene.look.span(scene.look.tone(tone).0, format!("{} {word}", units::count(count)))
    };
    states.into_iter().map(span).collect()
}
