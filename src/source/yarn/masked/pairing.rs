//! Matches each row of a list of masked nodes to its row in the previous list.

use std::collections::BTreeMap;

use crate::model::text::Text;
use crate::source::yarn::wire::nodes::NodeInfo;

/// The fields that a gateway leaves unmasked and that can tell one node from another.
#[derive(Clone, Debug, PartialEq)]
pub struct Fingerprint {
    rack: Option<Text>,
    /// The time of the node's last health check, in milliseconds. By default it changes every two minutes.
    checked: Option<i64>,
    /// Whether the node has left the cluster. Such nodes are listed after the others.
    has_left: bool,
}

impl Fingerprint {
    pub fn of(info: &NodeInfo) -> Option<Self> {
        let node = info.model()?;
        Some(Self { has_left: node.state.has_left(), rack: node.rack, checked: info.health_checked })
    }
}

/// For each row of `now`, its index in `before`. Rows are matched by the time of their health check and, failing that,
/// by their order within their rack.
pub fn pair(before: &[Fingerprint], now: &[Fingerprint]) -> Vec<Option<usize>> {
    let mut indexes = pair_by_check(before, now);
    let mut free = unpaired(before.len(), &indexes);
    let tests: [fn(&Fingerprint, &Fingerprint) -> bool; 2] = [is_alike, |old, new| old.rack == new.rack];
    for fits in tests {
        for (index, new) in indexes.iter_mut().zip(now).filter(|(index, _)| index.is_none()) {
            *index = free.iter().position(|old| fits(&before[*old], new)).map(|at| free.remove(at));
        }
    }
    indexes
}

/// The indexes in `before` that cannot be matched by order. YARN keeps its order only while no node comes or goes.
pub fn in_doubt(before: &[Fingerprint], now: &[Fingerprint]) -> Vec<usize> {
    let is_unchanged = before.len() == now.len() && before.iter().zip(now).all(|(old, new)| is_alike(old, new));
    if is_unchanged { Vec::new() } else { unpaired(before.len(), &pair_by_check(before, now)) }
}

fn is_alike(old: &Fingerprint, new: &Fingerprint) -> bool {
    old.rack == new.rack && old.has_left == new.has_left
}

fn pair_by_check(before: &[Fingerprint], now: &[Fingerprint]) -> Vec<Option<usize>> {
    let old = unique_indexes(before.iter().map(|row| row.checked));
    let new = unique_indexes(now.iter().map(|row| row.checked));
    let index = |row: &Fingerprint| old.get(&row.checked).filter(|_| new.contains_key(&row.checked)).copied();
    now.iter().map(|row| row.checked.and(index(row))).collect()
}

fn unpaired(count: usize, indexes: &[Option<usize>]) -> Vec<usize> {
    let mut is_paired = vec![false; count];
    indexes.iter().flatten().for_each(|index| is_paired[*index] = true);
    (0..count).filter(|index| !is_paired[*index]).collect()
}

/// The index of each key that occurs only once.
pub fn unique_indexes<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut indexes = BTreeMap::new();
    for (index, key) in keys.enumerate() {
        indexes.entry(key).and_modify(|unique| *unique = None).or_insert(Some(index));
    }
    indexes.into_iter().filter_map(|(key, index)| Some((key, index?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A negative time stands for a node that has left.
    fn list(checks: &[i64]) -> Vec<Fingerprint> {
        checks.iter().map(|time| Fingerprint { rack: None, checked: Some(time.abs()), has_left: *time < 0 }).collect()
    }

    #[test]
    fn while_no_node_comes_or_goes_order_is_enough() {
        for now in [[1, 2, 3], [4, 2, 5], [4, 5, 6], [7, 7, 7]] {
            assert_eq!(pair(&list(&[1, 2, 3]), &list(&now)), [Some(0), Some(1), Some(2)]);
            assert!(in_doubt(&list(&[1, 2, 3]), &list(&now)).is_empty());
        }
    }

    #[test]
    fn a_lost_node_is_followed_to_the_end_of_the_list_and_back() {
        assert_eq!(pair(&list(&[1, 2, 3]), &list(&[4, 5, -1])), [Some(1), Some(2), Some(0)]);
        assert_eq!(pair(&list(&[4, 5, -1]), &list(&[9, 4, 5])), [Some(2), Some(0), Some(1)]);
    }

    #[test]
    fn a_newcomer_puts_in_doubt_only_those_that_were_checked_meanwhile() {
        assert_eq!(pair(&list(&[1, 2]), &list(&[9, 1, 2])), [None, Some(0), Some(1)]);
        assert_eq!(in_doubt(&list(&[1, 2]), &list(&[9, 1, 8])), [1]);
    }
}
