//! Running statistics of one figure, in constant space.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::text::Text;

/// The time constant of the exponential moving average.
const LOOK_BACK_SECONDS: f64 = 10.0;

/// One measured figure with its statistics, as the load view lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub name: Text,
    /// The unit, such as `ms` or `/s`. It is empty for a plain count.
    pub unit: Text,
    /// The statistics of all samples. `None` until the first sample, so that a missing figure is not shown as zero.
    pub stats: Option<Stats>,
    /// The exponential moving average. `None` until the first call of [`Self::step`].
    pub average: Option<f64>,
}

/// Statistics over all the samples of a [`Series`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    pub last: f64,
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    /// The sum of the squared distances from the mean, as in Welford's method.
    #[serde(rename = "spread")]
    squared_deviations: f64,
}

impl Stats {
    /// The sample standard deviation; zero for a single sample.
    pub fn deviation(&self) -> f64 {
        if self.count > 1 { (self.squared_deviations / (self.count - 1) as f64).sqrt() } else { 0.0 }
    }
}

impl Series {
    pub fn new(name: &str, unit: &str) -> Self {
        Self { name: name.into(), unit: unit.into(), stats: None, average: None }
    }

    /// Counts `times` samples of `value` without moving the average.
    pub fn record(&mut self, value: f64, times: u64) {
        if times == 0 {
            return;
        }
        let first = Stats { last: value, count: 0, mean: value, min: value, max: value, squared_deviations: 0.0 };
        let stats = self.stats.get_or_insert(first);
        let distance = value - stats.mean;
        stats.count += times;
        stats.mean += distance * times as f64 / stats.count as f64;
        stats.squared_deviations += distance * (value - stats.mean) * times as f64;
        stats.last = value;
        stats.min = stats.min.min(value);
        stats.max = stats.max.max(value);
    }

    /// Moves the exponential average towards `value`, which was the figure's value for the time `elapsed`.
    pub fn step(&mut self, value: f64, elapsed: Duration) {
        // `libm` gives the same bits on every machine, which seeded simulations rely on.
        let weight = 1.0 - libm::exp(-elapsed.as_secs_f64() / LOOK_BACK_SECONDS);
        self.average = Some(self.average.map_or(value, |average| average + weight * (value - average)));
    }

    /// Adds one sample of a figure that is read once per tick, to both the statistics and the average.
    pub fn sample(&mut self, value: f64, elapsed: Duration) {
        self.record(value, 1);
        self.step(value, elapsed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_average_follows_a_step_with_a_ten_second_look_back() {
        let mut series = Series::new("waiting", "");
        let averages: Vec<_> = std::iter::once(0.0)
            .chain([100.0; 10])
            .map(|value| {
                series.sample(value, Duration::from_secs(1));
                format!("{:.3}", series.average.unwrap())
            })
            .collect();
        assert_eq!(averages[..4], ["0.000", "9.516", "18.127", "25.918"]);
        assert_eq!(averages[10], "63.212");
    }

    #[test]
    fn repeated_samples_count_as_single_ones_would() {
        let mut series = Series::new("call", "ms");
        for (value, times) in [(2.0, 1), (4.0, 3), (5.0, 2), (7.0, 1), (9.0, 1), (99.0, 0)] {
            series.record(value, times);
        }
        let stats = series.stats.unwrap();
        assert_eq!((stats.count, stats.min, stats.max, stats.last), (8, 2.0, 9.0, 9.0));
        assert_eq!(format!("{:.4} {:.4}", stats.mean, stats.deviation()), "5.0000 2.1381");
    }
}
