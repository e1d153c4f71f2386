//! Nodes: how many are in each state.

use std::collections::BTreeMap;

use ratatui::text::Span;

use crate::console::draw::Scene;
use crate::listing::topics::nodes::{passing_state, tone};
use crate::listing::value::Tone;
use crate::model::text::Text;
use crate::model::units;

/// A reserved or a silent node counts as up as well. Until the nodes are read, the totals stand in.
pub fn summary(scene: &Scene) -> Vec<Span<'static>> {
    let snapshot = scene.snapshot;
    let mut census = BTreeMap::<(Tone, &str), i64>::new();
    for node in snapshot.nodes.iter() {
        *census.entry((tone(&node.state), node.state.word())).or_default() += 1;
        if let Some((word, tone, _)) = passing_state(node) {
            *census.entry((tone, word)).or_default() += 1;
        }
    }
    if let (None, Some(totals)) = (snapshot.nodes.status.read_at(), snapshot.totals.get()) {
        let known = [
            (Tone::Good, "live", totals.live_nodes),
            (Tone::Bad, "unhealthy", totals.unhealthy_nodes),
            (Tone::Bad, "lost", totals.lost_nodes),
        ];
        census.extend(
            known.into_iter().filter_map(|(tone, word, count)| Some(((tone, word), count.filter(|count| *count > 0)?))),
        );
    }
    let mut states: Vec<_> = census.into_iter().collect();
    states.sort_by_key(|((tone, _), _)| *tone != Tone::Good);
    let span = |((tone, word), count): ((Tone, &str), i64)| {
        scene.look.span(scene.look.tone(tone).0, format!("{} {}", units::count(count), Text::from(word)))
    };
    states.into_iter().map(span).collect()
}
