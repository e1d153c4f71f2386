//! Works out which memory setting to raise after a process ran out of memory, and to what.
//!
//! A process is stopped as soon as it reaches its limit, so nothing shows how much it would have needed. The values
//! are therefore generous: about double.

use super::lazy_regex::TextPattern;
use super::trail::{ProcessRole, TaskEnd, Traced, Trail};
use crate::model::framework::Framework;
use crate::model::units;

static MAX_HEAP: TextPattern = TextPattern::new(r"-Xmx([0-9]+[mMgG])");
/// The size of the containers that Spark's master asks for.
static EXECUTOR_SIZE: TextPattern = TextPattern::new(r"each with [0-9]+ core\(s\) and ([0-9]{1,9}) MB memory");

/// The least that Spark adds to a heap for the rest of the process.
const SPARK_MIN_OVERHEAD_MB: i64 = 384;
/// A limit that is smaller than this is at least doubled. A larger one grows by at least this much.
const GENEROUS_RAISE_MB: i64 = 2_048;
const LEAST_HEAP_RAISE_MB: i64 = 1_024;

/// The settings that give one kind of process its memory.
enum MemorySettings {
    /// The task's size is the sum of `PREFIX.memory`, which is the heap, and `PREFIX.memoryOverhead`.
    Spark(&'static str),
    /// One setting is the task's size, and another holds the Java options with the heap's size.
    SizeAndOptions(&'static str, &'static str),
    /// The framework derives the heap from the task's size.
    Size(&'static str),
    Unknown,
}

impl MemorySettings {
    fn of(framework: Framework, role: &ProcessRole) -> Self {
        match (framework, role) {
            (_, ProcessRole::Driver) => Self::Spark("spark.driver"),
            (Framework::Spark, ProcessRole::Master) => Self::Spark("spark.yarn.am"),
            (Framework::Spark, _) | (_, ProcessRole::Executor(_)) => Self::Spark("spark.executor"),
            (_, ProcessRole::Map(_)) => Self::SizeAndOptions("mapreduce.map.memory.mb", "mapreduce.map.java.opts"),
            (_, ProcessRole::Reduce(_)) => {
                Self::SizeAndOptions("mapreduce.reduce.memory.mb", "mapreduce.reduce.java.opts")
            }
            (Framework::MapReduce, ProcessRole::Master) => {
                Self::SizeAndOptions("yarn.app.mapreduce.am.resource.mb", "yarn.app.mapreduce.am.command-opts")
            }
            (Framework::Tez, ProcessRole::Master) => Self::Size("tez.am.resource.memory.mb"),
            (Framework::Tez, _) => Self::Size("tez.task.resource.memory.mb (in Hive, hive.tez.container.size)"),
            (Framework::Flink, ProcessRole::Master) => Self::Size("jobmanager.memory.process.size"),
            (Framework::Flink, _) => Self::Size("taskmanager.memory.process.size"),
            (Framework::MapReduce | Framework::Other, _) => Self::Unknown,
        }
    }
}

/// The size of a process's heap in MiB, from its command line.
pub(super) fn heap_mb(trail: &Trail, end: &TaskEnd) -> Traced<Option<i64>> {
    let size_in = |text: &str| MAX_HEAP.all(text).last().and_then(|found| units::parse_memory(&found[1]));
    let mut size = size_in(&end.report).filter(|_| end.report.contains("Dump of the process-tree"));
    if size.is_none() {
        size = trail.logs(end)?.iter().filter(|log| !log.is_output()).find_map(|script| size_in(&script.text));
    }
    // Old releases keep no launch script, but Spark's master logs the command line of its executors.
    if size.is_none() && matches!(end.role, ProcessRole::Executor(_)) {
        let logs = trail.logs(&trail.last_attempt().master_end())?;
        size = logs.iter().find_map(|log| size_in(log.text.split_once("executor launch context")?.1));
    }
    Ok(size.map(|mb| (mb as i64).min(i32::MAX.into())))
}

/// The memory that Spark asks for to run the executor of `end`. It shows an overhead that is larger than the default.
fn executor_size_mb(trail: &Trail, end: &TaskEnd) -> Traced<Option<i64>> {
    let is_executor = matches!(end.role, ProcessRole::Executor(_));
    let logs = if is_executor { trail.logs(&trail.last_attempt().master_end())? } else { &[] };
    Ok(logs.iter().find_map(|log| EXECUTOR_SIZE.all(&log.text).last()?[1].parse().ok()))
}

/// The fix for a process that was killed when it used `used_mb`, with a limit of `limit_mb`.
pub(super) fn after_kill(trail: &Trail, end: &TaskEnd, used_mb: i64, limit_mb: i64) -> Traced<String> {
    let settings = MemorySettings::of(trail.framework(), &end.role);
    let heap = if matches!(settings, MemorySettings::Spark(_)) { heap_mb(trail, end)? } else { None };
    let overhead = heap.filter(|heap| *heap < limit_mb).map(|heap| limit_mb - heap);
    let raise = (2 * (used_mb - limit_mb)).max(limit_mb.min(GENEROUS_RAISE_MB)).max(overhead.unwrap_or(0));
    let size = trail.room_for(limit_mb + raise)?;
    Ok(match (settings, heap.filter(|_| overhead.is_some())) {
        _ if size <= limit_mb => no_room(size),
        (MemorySettings::Spark(prefix), Some(heap)) => format!("raise {prefix}.memoryOverhead to {}m", size - heap),
        (MemorySettings::Spark(prefix), None) => format!("raise {prefix}.memoryOverhead by {}m", size - limit_mb),
        (MemorySettings::SizeAndOptions(key, _), _) => format!("raise {key} to {size}"),
        (MemorySettings::Size(key), _) => format!("raise {key} to {size} MiB"),
        (MemorySettings::Unknown, _) => format!("ask for {size} MiB for this task"),
    })
}

/// The fix for a process whose heap of `heap_mb` was full.
pub(super) fn after_full_heap(trail: &Trail, end: &TaskEnd, heap_mb: Option<i64>) -> Traced<String> {
    let settings = MemorySettings::of(trail.framework(), &end.role);
    let Some(heap) = heap_mb else {
        return Ok(match settings {
            MemorySettings::Spark(prefix) => format!("double {prefix}.memory"),
            MemorySettings::SizeAndOptions(size, options) => format!("double {size}, and -Xmx in {options}"),
            MemorySettings::Size(key) => format!("double {key}"),
            MemorySettings::Unknown => "double the task's heap (-Xmx), and its memory with it".into(),
        });
    };
    let wanted = heap + heap.max(LEAST_HEAP_RAISE_MB);
    let outside_heap = match settings {
        MemorySettings::Spark(_) => {
            let present = executor_size_mb(trail, end)?.map_or(0, |size| size - heap);
            SPARK_MIN_OVERHEAD_MB.max(wanted / 10).max(present)
        }
        _ => wanted / 4,
    };
    let size = trail.room_for(wanted + outside_heap)?;
    let new_heap = size - outside_heap;
    Ok(match settings {
        _ if new_heap <= heap => no_room(size),
        MemorySettings::Spark(prefix) => format!("raise {prefix}.memory to {new_heap}m"),
        MemorySettings::SizeAndOptions(key, options) => {
            format!("put -Xmx{new_heap}m in {options}, and raise {key} to at least {size}")
        }
        MemorySettings::Size(key) => format!("raise {key} to at least {size} MiB"),
        MemorySettings::Unknown => format!("run the task with -Xmx{new_heap}m, and ask for at least {size} MiB"),
    })
}

fn no_room(largest_mb: i64) -> String {
    format!(
        "make the job keep less in memory at once, because this cluster gives no task more than {}",
        units::memory(largest_mb)
    )
}
