//! Parses the four ways of writing resources in an allocation file: `4096 mb, 2 vcores`, `memory-mb=4096, vcores=2`,
//! `50% memory, 25% cpu` (or just `50%`), and `memory-mb=50%, vcores=25%`.

use regex::Regex;

use crate::formats::scheduler::site::MAX_AMOUNT;
use crate::scheduler::policy::fair::config::MaxResources;
use crate::scheduler::state::resource_size::ResourceSize;

/// Parses an amount in any of the forms. `omitted` supplies the resources that `name=amount` pairs leave out, and
/// `named` lists the resources other than memory and cores that the pairs may name.
pub fn parse(text: &str, omitted: ResourceSize, named: &[String]) -> Option<MaxResources> {
    let lower = text.to_lowercase();
    match (text.contains('='), text.contains('%')) {
        (true, false) => {
            let amount = |text: &str| text.parse().ok().filter(|amount: &i64| *amount >= 0);
            let [memory_mb, vcores] = pairs(text, named, amount)?.map(|amount| Some(amount?.min(MAX_AMOUNT)));
            let memory_mb = memory_mb.unwrap_or(omitted.memory_mb);
            let vcores = vcores.unwrap_or(omitted.vcores);
            Some(MaxResources::Fixed(ResourceSize { memory_mb, vcores, ..omitted }))
        }
        (true, true) => {
            let [memory, vcores] = pairs(text, named, |text| fraction(text, ""))?.map(|share| share.unwrap_or(1.0));
            Some(MaxResources::OfCluster { memory, vcores, extras: 1.0 })
        }
        (false, true) => match fields(&lower)[..] {
            [all] => fraction(all, "").map(|all| MaxResources::OfCluster { memory: all, vcores: all, extras: all }),
            ref parts => {
                let share = |word| fraction(parts.iter().find(|part| part.contains(word))?, word);
                Some(MaxResources::OfCluster { memory: share("memory")?, vcores: share("cpu")?, extras: 0.0 })
            }
        },
        (false, false) => with_units(&lower).map(MaxResources::Fixed),
    }
}

/// Splits at commas as Java does, which drops the empty fields at the end.
fn fields(text: &str) -> Vec<&str> {
    text.trim_end_matches(',').split(',').map(str::trim).collect()
}

/// Parses `memory-mb=4096, vcores=2` into its memory and its cores.
fn pairs<T>(text: &str, named: &[String], value: impl Fn(&str) -> Option<T>) -> Option<[Option<T>; 2]> {
    let mut memory = None;
    let mut vcores = None;
    for field in fields(text) {
        let (name, text) = field.split_once('=')?;
        let value = Some(value(text.trim())?);
        match name.trim() {
            "memory-mb" => memory = value,
            "vcores" => vcores = value,
            other if named.iter().any(|known| known == other) => {}
            _ => return None,
        }
    }
    Some([memory, vcores])
}

/// Splits `text` into the number that it starts with, which may have a decimal part, and the rest without leading
/// spaces.
fn leading_number(text: &str) -> Option<(&str, &str)> {
    let is_digit = |c: char| c.is_ascii_digit();
    let after_whole = text.trim_start_matches(is_digit);
    let rest = after_whole.strip_prefix('.').map_or(after_whole, |decimals| decimals.trim_start_matches(is_digit));
    (after_whole.len() < text.len()).then(|| (&text[..text.len() - rest.len()], rest.trim_start()))
}

/// Parses `12.5% word` into a fraction.
fn fraction(text: &str, word: &str) -> Option<f64> {
    let (number, rest) = leading_number(text)?;
    (rest.strip_prefix('%')?.trim_start() == word).then_some(number.parse::<f64>().ok()? / 100.0)
}

/// Parses `4096 mb, 2 vcores`. If the text does not have exactly one comma, any two amounts are picked out of it.
fn with_units(text: &str) -> Option<ResourceSize> {
    let mut parts = fields(text);
    if parts.len() != 2 {
        parts = Regex::new(r"-?[0-9]+(\.[0-9]*)?\s*[a-z]+").ok()?.find_iter(text).map(|found| found.as_str()).collect();
    }
    let parts: [&str; 2] = parts.try_into().ok()?;
    let amount = |unit: &str| {
        let (number, rest) = leading_number(parts.iter().find(|part| part.contains(unit))?)?;
        number.split('.').next().filter(|_| rest.starts_with(unit))?.parse::<i32>().ok()
    };
    Some(ResourceSize::new(amount("mb")?.into(), amount("vcores")?.into()))
}
