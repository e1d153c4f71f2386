//! Formats sizes, counts, durations and shares for people to read, and parses sizes.

use std::time::Duration;

/// Formats a size in MiB with a suitable unit: `512 MiB`, `2.5 GiB`, `384 GiB`.
pub fn memory(mb: i64) -> String {
    let mut value = mb as f64;
    let mut unit = "MiB";
    for larger in ["GiB", "TiB", "PiB"] {
        if value.abs() >= 1024.0 {
            value /= 1024.0;
            unit = larger;
        }
    }
    let digits = format!("{value:.*}", usize::from(value.abs() < 100.0));
    format!("{} {unit}", digits.trim_end_matches(".0"))
}

/// Formats a part of a size, and gives a unit that both have only once: `190 of 287 GiB`.
pub fn memory_of(part_mb: i64, whole_mb: i64) -> String {
    let part = memory(part_mb);
    let whole = memory(whole_mb);
    let shared_unit = part.split_once(' ').filter(|(_, unit)| part_mb == 0 || whole.ends_with(unit));
    format!("{} of {whole}", shared_unit.map_or(part.as_str(), |(figure, _)| figure))
}

/// Formats a number with thousands separators: `4,312`.
pub fn count(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let mut grouped = String::from(if number < 0 { "-" } else { "" });
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// Formats a number with a noun in the singular or the plural: `1 task`, `4,312 tasks`.
pub fn counted(number: impl TryInto<i64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(i64::MAX);
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Formats an age in a single unit, rounded down: `40 s`, `14 min`, `3 h`, `2 d`.
pub fn age(span: Duration) -> String {
    match span.as_secs() {
        seconds @ 0..120 => format!("{seconds} s"),
        seconds @ 120..7_200 => format!("{} min", seconds / 60),
        seconds @ 7_200..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} d", seconds / 86_400),
    }
}

/// Formats a duration as a timer shows it: `4:10`, `1:00:00`.
pub fn countdown(span: Duration) -> String {
    match span.as_secs() {
        seconds @ 0..3_600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60),
    }
}

/// Formats a fraction as a percentage: `63%`. A share that is not zero is never shown as zero.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share <= 0.005 { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

/// Formats a number with about three significant digits: `41`, `0.35`, `12.5`.
pub fn decimal(number: f64) -> String {
    match number.abs() {
        100.0.. => count(number.round() as i64),
        size => {
            let digits = format!("{number:.*}", if size < 10.0 { 2 } else { 1 });
            digits.trim_end_matches('0').trim_end_matches('.').into()
        }
    }
}

/// `part / whole`, or `None` if `whole` is not positive.
pub fn ratio(part: i64, whole: i64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Reads `8192`, `512MiB`, `4g` or `1.5 TiB` as MiB. A bare number is MiB.
pub fn parse_memory(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit {
        "" | "m" | "mb" | "mi" | "mib" => 1.0,
        "g" | "gb" | "gi" | "gib" => 1024.0,
        "t" | "tb" | "ti" | "tib" => 1024.0 * 1024.0,
        _ => return None,
    };
    Some(number.trim().parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_write_them() {
        assert_eq!(
            [0, 512, 2560, 393_216, 65_536_000].map(memory),
            ["0 MiB", "512 MiB", "2.5 GiB", "384 GiB", "62.5 TiB"]
        );
        assert_eq!([0, 512, 2560].map(|mb| memory_of(mb, 8192)), ["0 of 8 GiB", "512 MiB of 8 GiB", "2.5 of 8 GiB"]);
        assert_eq!([0, 999, 4312, -1_000_000].map(count), ["0", "999", "4,312", "-1,000,000"]);
        assert_eq!([0.0, 0.001, 0.63, 1.5].map(percent), ["0%", "<1%", "63%", "150%"]);
        assert_eq!([0.0, 0.351, 10.0, 12.54, 4312.4].map(decimal), ["0", "0.35", "10", "12.5", "4,312"]);
        assert_eq!([40, 840, 10_800].map(Duration::from_secs).map(age), ["40 s", "14 min", "3 h"]);
        assert_eq!([250, 3600].map(Duration::from_secs).map(countdown), ["4:10", "1:00:00"]);
    }

    #[test]
    fn memory_is_read_in_any_common_spelling() {
        assert_eq!(["8192", "8g", "8 GiB", "8GB"].map(parse_memory), [Some(8192.0); 4]);
        assert_eq!(["", "GiB", "8 cores", "nan"].map(parse_memory), [None; 4]);
    }
}
