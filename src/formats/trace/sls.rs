//! SLS JSON: a stream of objects, each a job or the size of the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::fields::Fields;
use super::{Budget, DEFAULT_SIZE, FORMATS, Flaw, Host, MAP_PRIORITY, MOST_JOBS, REDUCE_PRIORITY, Trace, clipped};
use crate::model::app::{AppPriority, AskPriority};
use crate::model::text::Text;
use crate::model::time::Time;
use crate::model::units::counted;
use crate::scheduler::admission::{Master, Submission};
use crate::scheduler::state::size::Size;
use crate::sim::job::{Batch, Job, Start, Wave};
use crate::sim::scenario::limits;

const LONGEST_MS: i64 = limits::TIME_OF_JOBS.as_millis() as i64;
const LARGEST: i64 = i32::MAX as i64;
/// Of faulty jobs, and of ignored keys.
const MOST_NAMED: usize = 10;
/// Commas, colons and brackets: about 100,000 tasks that are listed one by one.
const MOST_MARKS_IN_A_JOB: usize = 1_500_000;

pub(super) fn read(name: &str, text: &str) -> Result<Trace, Flaw> {
    let mut reader = Reader::default();
    let mut stream = Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut line = 1;
    let mut counted_to = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted_to..start].matches('\n').count();
        counted_to = start;
        let taken = match stream.next() {
            None => return reader.finish(name),
            Some(Err(error)) => return Err(Flaw { line: error.line(), problem: format!("not valid JSON: {error}") }),
            Some(Ok(list)) if list.get().starts_with('[') => each_item(list, |object| reader.object(object, line)),
            Some(Ok(object)) => reader.object(object, line),
        };
        taken.map_err(|problem| Flaw { line, problem })?;
    }
}

/// One at a time, so that a list of every job is never held parsed.
fn each_item(list: &RawValue, mut take: impl FnMut(&RawValue) -> Result<(), String>) -> Result<(), String> {
    let mut rest = list.get();
    // The list is known to be valid, so one bracket or comma stands before each item.
    while let Some(from_item) = rest.trim_start().strip_prefix(['[', ',']) {
        let mut items = Deserializer::from_str(from_item).into_iter::<&RawValue>();
        let Some(Ok(item)) = items.next() else { break };
        take(item)?;
        rest = &from_item[items.byte_offset()..];
    }
    Ok(())
}

/// Parsed JSON takes many times the room of its text.
fn parse(object: &RawValue) -> Result<Value, String> {
    if object.get().bytes().filter(|byte| b",:[{".contains(byte)).count() > MOST_MARKS_IN_A_JOB {
        return Err("one job here lists too many tasks; give those that are alike one entry, with a `count`".into());
    }
    serde_json::from_str(object.get()).map_err(|error| format!("not valid JSON: {error}"))
}

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
enum Kind {
    MapReduce,
    Dag,
    Stream,
}

/// Tasks that agree in all this are asked for together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ask {
    is_reduce: bool,
    delay: Duration,
    priority: AskPriority,
    allocation: i64,
    size: Size,
}

#[derive(Default)]
struct Reader {
    trace: Trace,
    budget: Budget,
    jobs_seen: usize,
    /// By name, with the rack.
    hosts: BTreeMap<Text, Option<Text>>,
    faulty: Vec<Flaw>,
    unread: BTreeSet<String>,
    remarks: BTreeSet<&'static str>,
}

impl Reader {
    fn object(&mut self, object: &RawValue, line: usize) -> Result<(), String> {
        let mut fields = Fields::of(parse(object)?, "each job")?;
        if fields.has("jobID") || fields.has("mapTasks") {
            return Err("this is a Rumen trace, which is not read; Hadoop's rumen2sls.sh turns it into SLS JSON".into());
        } else if fields.has("rack") && fields.has("nodes") {
            return Err(format!("this is an SLS topology file, which is not read; {FORMATS}, and --nodes sets a size"));
        } else if let Some(nodes) = fields.number("num.nodes", 1..=limits::NODES)? {
            let racks = fields.number("num.racks", -LARGEST..=LARGEST)?.unwrap_or(1).clamp(1, nodes);
            self.trace.nodes = Some(nodes as u32);
            self.trace.racks = Some(racks as u32);
            return Ok(());
        }
        self.jobs_seen += 1;
        if self.faulty.len() as u64 >= MOST_JOBS {
            return Err(format!("{} are faulty, so this is hardly SLS JSON; {FORMATS}", counted(MOST_JOBS, "job")));
        }
        match self.job(fields) {
            Ok((job, copies)) => {
                self.budget.spend(&job, copies)?;
                for mut job in std::iter::repeat_n(job, copies as usize) {
                    if copies > 1 || job.submission.name.is_empty() {
                        job.submission.name = self.trace.jobs.len().to_string().into();
                    }
                    self.trace.jobs.push(job);
                }
            }
            Err(problem) => self.faulty.push(Flaw { line, problem: format!("job {}: {problem}", self.jobs_seen) }),
        }
        if self.hosts.len() as i64 > limits::NODES {
            return Err(format!("here the trace passes the limit of {}", counted(limits::NODES, "host")));
        }
        Ok(())
    }

    /// With the number of its copies.
    fn job(&mut self, mut fields: Fields) -> Result<(Job, u64), String> {
        let queue = fields.text("job.queue.name")?.ok_or("it has no `job.queue.name`")?;
        let kind = match fields.text("yarn.sls.am.type")?.or(fields.text("am.type")?) {
            None => Kind::MapReduce,
            Some(word) => word
                .parse()
                .map_err(|_| format!("its type must be mapreduce, dag or stream, not `{}`", clipped(&word)))?,
        };
        if kind == Kind::Stream {
            self.remarks.insert("The tasks of a stream job run once each, where SLS would start them again.");
        }
        let master = size(&mut fields, ["am.memory-mb", "am.vcores"], 0)?;
        let submission = Submission {
            name: fields.text("job.id")?.unwrap_or_default().into(),
            user: fields.text("job.user")?.as_deref().unwrap_or("default").into(),
            groups: Vec::new(),
            queue: queue.into(),
            priority: fields.number("job.priority", -LARGEST..=LARGEST)?.map(|number| AppPriority(number as i32)),
            partition: fields.text("job.label.expression")?.map(Into::into),
            master: if master.memory_mb == 0 { Master::Outside } else { Master::Task(master) },
        };
        let at = Time(fields.number("job.start.ms", 0..=LONGEST_MS)?.unwrap_or(0));
        let copies = fields.number("job.count", -LARGEST..=LARGEST)?.unwrap_or(1).max(1) as u64;
        let waves = match fields.take("job.tasks") {
            Some(Value::Array(tasks)) => self.waves(kind, tasks)?,
            _ => Vec::new(),
        };
        if waves.is_empty() {
            return Err("`job.tasks` must be a list with at least one task that it can run".into());
        }
        fields.take("job.end.ms");
        self.note_unread(fields);
        Ok((Job { at, submission, waves, ..Job::default() }, copies))
    }

    fn waves(&mut self, kind: Kind, tasks: Vec<Value>) -> Result<Vec<Wave>, String> {
        let mut asks: BTreeMap<Ask, (usize, Vec<Batch>)> = BTreeMap::new();
        for (position, task) in tasks.into_iter().enumerate() {
            let task = self.task(kind, task).map_err(|problem| format!("task {}: {problem}", position + 1))?;
            if let Some((ask, batch)) = task {
                asks.entry(ask).or_insert((position, Vec::new())).1.push(batch);
            }
        }
        let sizeless = |ask: &Ask| Ask { size: Size::ZERO, ..*ask };
        if asks.keys().zip(asks.keys().skip(1)).any(|(one, next)| sizeless(one) == sizeless(next)) {
            self.remarks.insert("Each task keeps its own size, where SLS would give it that of the first in its ask.");
        }
        let mut asks: Vec<_> = asks.into_iter().collect();
        asks.sort_by_key(|(ask, (position, _))| (ask.is_reduce, *position));
        let mut is_reducing = false;
        let waves = asks.into_iter().map(|(ask, (_, mut batches))| {
            batches.shrink_to_fit();
            let start = match (std::mem::replace(&mut is_reducing, ask.is_reduce), ask.is_reduce) {
                (_, false) => Start::After(ask.delay),
                (false, true) => Start::AfterEarlierWaves,
                (true, true) => Start::WithPrevious,
            };
            Wave { start, priority: ask.priority, size: ask.size, batches }
        });
        Ok(waves.collect())
    }

    /// `None` for one that its job drops.
    fn task(&mut self, kind: Kind, task: Value) -> Result<Option<(Ask, Batch)>, String> {
        let mut fields = Fields::of(task, "it")?;
        let priority = fields.number("container.priority", -LARGEST..=LARGEST)?.map_or(MAP_PRIORITY, |n| n as i32);
        let role = fields.text("container.type")?.map(|role| role.to_ascii_lowercase());
        let (is_reduce, priority) = match (kind, role.as_deref()) {
            (Kind::Dag | Kind::Stream, _) => (false, priority),
            (Kind::MapReduce, None | Some("map")) => (false, MAP_PRIORITY),
            (Kind::MapReduce, Some("reduce")) => (true, REDUCE_PRIORITY),
            (Kind::MapReduce, Some(_)) => {
                self.remarks.insert("Tasks of a mapreduce job that are neither map nor reduce are dropped, as in SLS.");
                return Ok(None);
            }
        };
        if fields.text("container.execution.type")?.is_some_and(|word| !word.eq_ignore_ascii_case("guaranteed")) {
            self.remarks.insert("Opportunistic tasks are played as guaranteed ones.");
        }
        let delay = fields.number("container.request.delay", -LONGEST_MS..=LONGEST_MS)?.filter(|_| kind == Kind::Dag);
        let ask = Ask {
            is_reduce,
            delay: Duration::from_millis(delay.unwrap_or(0).max(0) as u64),
            priority: AskPriority(priority),
            allocation: fields.number("container.allocation.id", -1..=i64::MAX)?.unwrap_or(-1),
            size: size(&mut fields, ["container.memory-mb", "container.vcores"], 1)?,
        };
        let count = fields.number("count", -LARGEST..=LARGEST)?.unwrap_or(1).max(1);
        let batch = Batch {
            count: NonZeroU32::new(count as u32).unwrap_or(NonZeroU32::MIN),
            duration: duration(&mut fields)?,
            host: fields.text("container.host")?.and_then(|path| self.host(&path)),
        };
        self.note_unread(fields);
        Ok(Some((ask, batch)))
    }

    /// Its name, shared with every other task that prefers it.
    fn host(&mut self, path: &str) -> Option<Text> {
        let (rack, name) = path.rsplit_once('/').unwrap_or(("", path));
        let entry = (!matches!(name, "" | "*")).then(|| self.hosts.entry(name.into()))?;
        let name = entry.key().clone();
        entry.or_insert_with(|| (!rack.is_empty()).then(|| format!("/{}", rack.trim_start_matches('/')).into()));
        Some(name)
    }

    fn note_unread(&mut self, fields: Fields) {
        let room = MOST_NAMED.saturating_sub(self.unread.len());
        self.unread.extend(fields.into_unread().take(room).map(|key| clipped(&key)));
    }

    fn finish(self, name: &str) -> Result<Trace, Flaw> {
        let Self { mut trace, hosts, faulty, unread, remarks, .. } = self;
        if trace.jobs.is_empty() {
            let none = || Flaw { line: 1, problem: format!("it holds no job; {FORMATS}") };
            return Err(faulty.into_iter().next().unwrap_or_else(none));
        }
        let named = faulty.iter().take(MOST_NAMED);
        let skipped = named.map(|Flaw { line, problem }| format!("{name}:{line}: skipped {problem}."));
        let more =
            (faulty.len() > MOST_NAMED).then(|| format!("{} skipped in all.", counted(faulty.len(), "faulty job")));
        let ignored = (!unread.is_empty()).then(|| format!("Keys ignored: {}.", Vec::from_iter(unread).join(", ")));
        trace.notes = skipped.chain(more).chain(ignored).map(Text::from).collect();
        trace.notes.extend(remarks.into_iter().map(Text::from));
        trace.hosts = hosts.into_iter().map(|(name, rack)| Host { name, rack }).collect();
        Ok(trace)
    }
}

fn size(fields: &mut Fields, [memory, vcores]: [&str; 2], least_mb: i64) -> Result<Size, String> {
    Ok(Size::new(
        fields.number(memory, least_mb..=limits::MEMORY_MB)?.unwrap_or(DEFAULT_SIZE.memory_mb),
        fields.number(vcores, 0..=LARGEST)?.unwrap_or(DEFAULT_SIZE.vcores),
    ))
}

fn duration(fields: &mut Fields) -> Result<Duration, String> {
    let given = fields.number("container.duration.ms", 1..=LARGEST * 1000)?;
    let given = given.or(fields.number("duration.ms", 1..=LARGEST * 1000)?);
    let start = fields.number("container.start.ms", -1..=i64::MAX / 2)?;
    let end = fields.number("container.end.ms", -1..=i64::MAX / 2)?;
    let millis = given.or_else(|| Some(end? - start?)).filter(|millis| *millis > 0);
    let missing = "it needs `container.duration.ms`, or a `container.end.ms` after its `container.start.ms`";
    Ok(Duration::from_millis(millis.ok_or(missing)? as u64))
}
