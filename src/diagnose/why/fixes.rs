//! Puts a change of setting into words.

use crate::model::queue::{Limit, Queue};

pub(super) fn name(queue: &Queue, limit: Limit) -> String {
    queue
        .settings
        .get(&limit)
        .map_or_else(|| format!("that limit of {}", queue.path), |setting| setting.name.to_string())
}

pub(super) fn value(queue: &Queue, limit: Limit) -> Option<f64> {
    queue.settings.get(&limit)?.value
}

/// `None` if the present value is unknown, or `new` finds no higher one that would do.
pub(super) fn raise(queue: &Queue, limit: Limit, new: impl Fn(f64) -> Option<f64>) -> Option<String> {
    let old = value(queue, limit)?;
    let new = new(old).filter(|new| new.is_finite() && *new > old)?;
    // Schedulers keep these as 32-bit floats, so further digits are noise.
    let tidy = |value: f64| (value * 1000.0).round() / 1000.0;
    Some(format!("raise {} from {} to {}", name(queue, limit), tidy(old), tidy(new)))
}

pub(super) fn either(action: &str, setting: Option<String>) -> String {
    setting.map_or_else(|| action.to_owned(), |setting| format!("{action}, or {setting}"))
}

/// Rounds up to a whole number of `1 / parts`.
pub(super) fn ceil_to(value: f64, parts: f64) -> f64 {
    (value * parts - 1e-6).ceil() / parts
}

pub(super) fn round_up(amount: f64, step: i64) -> i64 {
    ((amount.floor() / step as f64).ceil() as i64).saturating_mul(step)
}
