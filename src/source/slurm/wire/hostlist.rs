//! Expands Slurm's short form for many nodes, such as `cpu[01-03],gpu1`.

/// A list is cut off after this many names. The largest clusters have about a tenth as many nodes.
const MOST_NAMES: usize = 200_000;

pub fn expand(list: &str) -> Vec<String> {
    let mut is_in_brackets = false;
    let is_separator = |c: char| {
        is_in_brackets = c == '[' || (is_in_brackets && c != ']');
        c == ',' && !is_in_brackets
    };
    list.split(is_separator).filter(|pattern| !pattern.is_empty()).flat_map(expand_pattern).take(MOST_NAMES).collect()
}

/// Expands one name, which can have several pairs of brackets.
fn expand_pattern(pattern: &str) -> Vec<String> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((before, (ranges, after))) =
        rest.split_once('[').and_then(|(before, tail)| Some((before, tail.split_once(']')?)))
    {
        let longer = |name: &String| {
            let start = format!("{name}{before}");
            ranges.split(',').flat_map(numbers).map(move |number| format!("{start}{number}"))
        };
        names = names.iter().flat_map(longer).take(MOST_NAMES).collect();
        rest = after;
    }
    names.into_iter().map(|name| name + rest).collect()
}

/// The numbers of a range such as `08-11`, each with as many digits as the first.
fn numbers(range: &str) -> impl Iterator<Item = String> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let bounds = first.parse::<u64>().ok().zip(last.parse::<u64>().ok());
    let width = first.len().min(20);
    bounds.into_iter().flat_map(|(first, last)| first..=last).map(move |number| format!("{number:0width$}"))
}
