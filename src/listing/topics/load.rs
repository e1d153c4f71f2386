//! The list of the scheduler's load figures, with one row for each series that the source measures.

use std::sync::Arc;

use crate::listing::column::Importance::{Essential, Major, Minor};
use crate::listing::column::{ColumnKind, Field, RowId, Tabular, field};
use crate::listing::value::Value;
use crate::model::series::{Series, Stats};
use crate::model::snapshot::Snapshot;

impl Tabular for Series {
    #[rustfmt::skip]
    const FIELDS: &'static [Field<Self>] = &[
        field("series", "SERIES", ColumnKind::Text, Essential, |series| Value::Text(series.name.clone())),
        field("last", "LAST", ColumnKind::Number, Essential, |series| statistic(series, |stats| stats.last)),
        field("average", "10 S AVG", ColumnKind::Number, Major, |series| series.average.map_or(Value::Unknown, Value::Decimal)),
        field("mean", "MEAN", ColumnKind::Number, Minor, |series| statistic(series, |stats| stats.mean)),
        field("deviation", "STD DEV", ColumnKind::Number, Minor, |series| statistic(series, Stats::deviation)),
        field("min", "MIN", ColumnKind::Number, Minor, |series| statistic(series, |stats| stats.min)),
        field("max", "MAX", ColumnKind::Number, Major, |series| statistic(series, |stats| stats.max)),
        field("unit", "UNIT", ColumnKind::Text, Major, |series| Value::Text(series.unit.clone())),
        field("samples", "SAMPLES", ColumnKind::Number, Minor, |series| statistic(series, |stats| stats.count as f64)),
    ];

    fn id(&self) -> RowId {
        RowId::Name(self.name.clone())
    }
}

pub fn rows(snapshot: &Snapshot) -> Vec<Arc<Series>> {
    snapshot.load.get().into_iter().flat_map(|load| &load.series).cloned().map(Arc::new).collect()
}

fn statistic(series: &Series, read: fn(&Stats) -> f64) -> Value {
    series.stats.as_ref().map_or(Value::Unknown, |stats| Value::Decimal(read(stats)))
}
