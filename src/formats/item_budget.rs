//! Counts the items in a JSON or MessagePack document before it is decoded.
//!
//! Two bytes can stand for an empty row that takes hundreds in memory, so a limit on bytes alone bounds nothing.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::model::units::count;

/// With the largest kind of row, this many take about 400 MiB.
pub const MOST_ITEMS: usize = 600_000;
/// No row has more fields than this. A larger map is a collection, whose entries are items too.
const MOST_FIELDS: usize = 64;

/// How many more items may be decoded.
pub struct ItemBudget(usize);

/// One value, which is an item if it stands in a list and is not a number.
struct Value<'a> {
    budget: &'a mut ItemBudget,
    place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    InList,
    Elsewhere,
}

impl Default for ItemBudget {
    fn default() -> Self {
        Self(MOST_ITEMS)
    }
}

impl ItemBudget {
    /// Fails if `document` has more items than are left, or is malformed.
    pub fn spend_on<'de, D: Deserializer<'de>>(&mut self, document: D) -> Result<(), D::Error> {
        Value { budget: self, place: Place::Elsewhere }.deserialize(document)
    }

    /// The same for JSON. A text too short to pass the limit is not read.
    pub fn check_json(text: &[u8]) -> serde_json::Result<()> {
        if text.len() < MOST_ITEMS * b"{},".len() {
            return Ok(());
        }
        Self::default().spend_on(&mut serde_json::Deserializer::from_slice(text))
    }

    fn spend<E: Error>(&mut self) -> Result<(), E> {
        let left = self.0.checked_sub(1);
        self.0 = left.ok_or_else(|| E::custom(format!("it passes the limit of {} items", count(MOST_ITEMS as i64))))?;
        Ok(())
    }
}

impl Value<'_> {
    fn charge<E: Error>(&mut self) -> Result<(), E> {
        if self.place == Place::InList { self.budget.spend() } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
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
        while items.next_element_seed(Value { budget: &mut *self.budget, place: Place::InList })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.charge()?;
        let mut seen = 0;
        while entries.next_key::<IgnoredAny>()?.is_some() {
            seen += 1;
            if seen > MOST_FIELDS {
                self.budget.spend()?;
            }
            entries.next_value_seed(Value { budget: &mut *self.budget, place: Place::Elsewhere })?;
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
