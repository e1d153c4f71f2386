//! Parses values in the same way as Java and Hadoop.

use std::str::FromStr;

use crate::model::text::Text;
use crate::scheduler::policy::acl::Acl;

/// Parses a whole number as `Configuration.getInt` and `getLong` do, in decimal or hexadecimal.
pub fn integer<T: TryFrom<i64>>(text: &str) -> Option<T> {
    let text = text.trim();
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let number = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(digits, 16).ok()?.checked_mul(sign)?,
        None => text.parse().ok()?,
    };
    number.try_into().ok()
}

/// Parses a number as `Float.parseFloat` does, which accepts `10f` but not `inf`.
pub fn decimal<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim();
    if ["NaN", "Infinity"].contains(&text.trim_start_matches(['+', '-'])) {
        return text.parse().ok();
    }
    let digits = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    digits.ends_with(|last: char| last.is_ascii_digit() || last == '.').then(|| digits.parse().ok())?
}

/// The items of a comma-separated list, trimmed and without the empty ones.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Parses an ACL, which is a list of users, a space, and a list of groups. `*` in place of either list means everyone.
pub fn acl(text: &str) -> Acl {
    let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
    if users.trim() == "*" || groups.trim() == "*" {
        return Acl::Everyone;
    }
    let names = |list| items(list).map(Text::from).collect();
    Acl::Only { users: names(users), groups: names(groups) }
}

/// Converts an amount in one of YARN's units to `Mi`. Returns `None` if the unit is unknown.
pub fn mebibytes(amount: i64, unit: &str) -> Option<i64> {
    let decimal = ["p", "n", "u", "m", "-", "k", "M", "G", "T", "P"].iter().position(|known| *known == unit);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi"].iter().position(|known| *known == unit);
    let bytes = match (decimal, binary) {
        (Some(power), _) => i128::from(amount) * 1000_i128.pow(power.saturating_sub(4) as u32) * i128::from(power > 4),
        (_, Some(power)) => i128::from(amount) << (10 * (power + 1)),
        _ => return unit.is_empty().then_some(amount),
    };
    Some((bytes >> 20).clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

/// Splits `4Gi` into `4` and `Gi`.
pub fn split_unit(text: &str) -> (&str, &str) {
    text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len())
}
