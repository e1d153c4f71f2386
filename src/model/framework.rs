//! The frameworks whose behaviour schedtop knows, such as Spark.

use super::app::App;

/// The kind of program that an app is, going by its application type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    Spark,
    MapReduce,
    Tez,
    Flink,
    Other,
}

impl Framework {
    const BY_TYPE: [(&str, Self); 4] =
        [("SPARK", Self::Spark), ("MAPREDUCE", Self::MapReduce), ("TEZ", Self::Tez), ("Apache Flink", Self::Flink)];

    pub fn of(app: &App) -> Self {
        let is_named = |name: &str| app.kind.as_ref().is_some_and(|kind| kind.raw().eq_ignore_ascii_case(name));
        Self::BY_TYPE.into_iter().find(|(name, _)| is_named(name)).map_or(Self::Other, |(_, framework)| framework)
    }

    /// Whether schedtop understands the REST API and the log of this framework's master.
    pub fn is_understood(self) -> bool {
        matches!(self, Self::Spark | Self::MapReduce)
    }
}
