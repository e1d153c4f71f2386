//! Counts the items in a JSON or MessagePack document before it is decoded.
//!
//! Two bytes of input can stand for an empty row that takes hundreds of bytes in memory, so a limit on the size of the
//! input does not limit the memory that decoding needs.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::model::units::count;

/// The most items that are decoded. With the largest kind of row, this many take about 400 MiB.
pub const MAX_ITEMS: usize = 600_000;
/// No row has more fields than this. A larger map is a collection, whose entries are items too.
const MAX_FIELDS: usize = 64;

/// How many more items may be decoded.
pub struct ItemBudget(usize);

/// Visits one value, and charges the budget for its items. A value is an item if it is in a list and is not a number or
/// a boolean.
struct ItemCounter<'a> {
    budget: &'a mut ItemBudget,
    position: ValuePosition,
}

/// Whether a value is directly inside a list.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ValuePosition {
    InList,
    Elsewhere,
}

impl Default for ItemBudget {
    fn default() -> Self {
        Self(MAX_ITEMS)
    }
}

impl ItemBudget {
    /// Takes the items of `document` from the budget. Fails if it has more items than are left, or is malformed.
    pub fn spend_on<'de, D: Deserializer<'de>>(&mut self, document: D) -> Result<(), D::Error> {
        ItemCounter { budget: self, position: ValuePosition::Elsewhere }.deserialize(document)
    }

    /// Checks JSON text against a full budget. A text that is too short to exceed the limit is not parsed.
    pub fn check_json(text: &[u8]) -> serde_json::Result<()> {
        if text.len() < MAX_ITEMS * b"{},".len() {
            return Ok(());
        }
        Self::default().spend_on(&mut serde_json::Deserializer::from_slice(text))
    }

    fn spend<E: Error>(&mut self) -> Result<(), E> {
        let left = self.0.checked_sub(1);
        self.0 = left.ok_or_else(|| E::custom(format!("it exceeds the limit of {} items", count(MAX_ITEMS as i64))))?;
        Ok(())
    }
}

impl ItemCounter<'_> {
    fn charge<E: Error>(&mut self) -> Result<(), E> {
        if self.position == ValuePosition::InList { self.budget.spend() } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for ItemCounter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ItemCounter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E: Error>(mut self) -> Result<(), E> {
        self.charge()
    }

    fn visit_str<E: Error>(mut self, _: &str) -> Result<(), E> {
        self.charge()
    }

    fn visit_bytes<E: Error>(mut self, _: &[u8]) -> Result<(), E> {
        self.charge()
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.charge()?;
        while items
            .next_element_seed(ItemCounter { budget: &mut *self.budget, position: ValuePosition::InList })?
            .is_some()
        {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.charge()?;
        let mut seen = 0;
        while entries.next_key::<IgnoredAny>()?.is_some() {
            seen += 1;
            if seen > MAX_FIELDS {
                self.budget.spend()?;
            }
            entries.next_value_seed(ItemCounter { budget: &mut *self.budget, position: ValuePosition::Elsewhere })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_count_at_any_depth_and_numbers_do_not() {
        let fits =
            |items, text: &str| ItemBudget(items).spend_on(&mut serde_json::Deserializer::from_str(text)).is_ok();
        let document = r#"{"a": [{}, {"b": ["x", null]}], "c": [1, 2.5, true]}"#;
        assert_eq!([fits(3, document), fits(4, document)], [false, true]);
    }
}
