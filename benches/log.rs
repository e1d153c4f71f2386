//! Opening a ResourceManager's log beside `zcat`, and seeking in it: `cargo bench --bench log`. It needs gzip, and 1.2 GiB
//! of disk.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use jiff::Timestamp;
use support::binary::Operator;

const NODES: u64 = 2_000;
const RUNNING: usize = 32_000;
const CONTAINERS_OF_AN_APP: u64 = 100;
const START_MS: i64 = 1_800_000_000_000;
const ROUNDS: usize = 5;
const SEEKS: i64 = 40;
const ONE: &str = "<memory:1024, vCores:1>";

/// Writes the lines of Hadoop 3.5 under Capacity, in the stock layout.
struct LogWriter {
    out: BufWriter<File>,
    bytes: u64,
    now_ms: i64,
}

impl LogWriter {
    fn line(&mut self, logger: &str, message: &str) {
        self.now_ms += 4;
        let time = Timestamp::from_millisecond(self.now_ms).unwrap().strftime("%F %T,%3f");
        let line = format!("{time} INFO org.apache.hadoop.yarn.server.resourcemanager.{logger}: {message}\n");
        self.bytes += line.len() as u64;
        self.out.write_all(line.as_bytes()).unwrap();
    }

    fn app_state(&mut self, app: &str, from: &str, to: &str) {
        self.line("rmapp.RMAppImpl", &format!("{app} State change from {from} to {to} on event = EVENT"));
    }

    fn container_state(&mut self, container: &str, from: &str, to: &str) {
        self.line("rmcontainer.RMContainerImpl", &format!("{container} Container Transitioned from {from} to {to}"));
    }

    fn start(&mut self, number: u64) {
        let (app, container) = ids(number);
        let queue = format!("root.team{}", number / CONTAINERS_OF_AN_APP % 30);
        if number.is_multiple_of(CONTAINERS_OF_AN_APP) {
            self.app_state(&app, "NEW", "NEW_SAVING");
            self.line(
                "scheduler.capacity.CapacityScheduler",
                &format!("Accepted application {app} from user: ann, in queue: {queue}"),
            );
            self.app_state(&app, "SUBMITTED", "ACCEPTED");
            self.app_state(&app, "ACCEPTED", "RUNNING");
        }
        let attempt = app.replace("application", "appattempt");
        let cluster = "<memory:131072000, vCores:64000>";
        self.line(
            "scheduler.capacity.allocator.AbstractContainerAllocator",
            &format!("assignedContainer application attempt={attempt}_000001 container=null queue={queue} clusterResource={cluster} type=OFF_SWITCH requestedPartition="),
        );
        self.container_state(&container, "NEW", "ALLOCATED");
        let node = number * 7_919 % NODES;
        self.line(
            "scheduler.common.fica.FiCaSchedulerNode",
            &format!("Assigned container {container} of capacity {ONE} on host w{node}:8041, which has 16 containers, <memory:16384, vCores:16> used and <memory:49152, vCores:16> available after allocation"),
        );
        self.line(
            "scheduler.capacity.AbstractParentQueue",
            &format!("assignedContainer queue=root usedCapacity=0.25 absoluteUsedCapacity=0.25 used=<memory:32768000, vCores:32000> cluster={cluster}"),
        );
        self.container_state(&container, "ALLOCATED", "ACQUIRED");
        self.container_state(&container, "ACQUIRED", "RUNNING");
    }

    fn end(&mut self, number: u64) {
        let (app, container) = ids(number);
        self.container_state(&container, "RUNNING", "COMPLETED");
        if (number + 1).is_multiple_of(CONTAINERS_OF_AN_APP) {
            self.app_state(&app, "FINISHING", "FINISHED");
            let summary = format!(
                "appId={app},name=job-{number},user=ann,queue=default,state=FINISHED,finishTime={},finalStatus=SUCCEEDED",
                self.now_ms
            );
            self.line("RMAppManager$ApplicationSummary", &summary);
        }
    }
}

fn ids(number: u64) -> (String, String) {
    let app = format!("{START_MS}_{:04}", number / CONTAINERS_OF_AN_APP + 1);
    (format!("application_{app}"), format!("container_{app}_01_{:06}", number % CONTAINERS_OF_AN_APP + 1))
}

/// Writes at least `bytes` of log, and returns how many containers and seconds it has.
fn write_log(path: &Path, bytes: u64) -> (u64, i64) {
    let mut log = LogWriter { out: BufWriter::new(File::create(path).unwrap()), bytes: 0, now_ms: START_MS };
    log.line("ResourceManager", "Transitioning to active state");
    for node in 0..NODES {
        log.line("ResourceTrackerService", &format!("NodeManager from node w{node}(cmPort: 8041 httpPort: 8042) registered with capability: <memory:65536, vCores:32>"));
        log.line("rmnode.RMNodeImpl", &format!("w{node}:8041 Node Transitioned from NEW to RUNNING"));
    }
    let mut running = VecDeque::new();
    let mut containers = 0;
    while log.bytes < bytes {
        log.start(containers);
        running.push_back(containers);
        containers += 1;
        if running.len() > RUNNING {
            log.end(running.pop_front().unwrap());
        }
    }
    (containers, (log.now_ms - START_MS) / 1000)
}

fn seconds(command: &mut Command) -> f64 {
    let began = Instant::now();
    assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(), "{command:?}");
    began.elapsed().as_secs_f64()
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn main() {
    let operator = Operator::new();
    println!(
        "| Log | Containers | `zcat` | Open, compressed | Over `zcat` | Open, plain | Peak memory | Seek, median | Seek, worst |\n|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    for mib in [102, 1024] {
        let plain = operator.home().join(format!("{mib}.log"));
        let compressed = plain.with_extension("log.gz");
        let (containers, length) = write_log(&plain, mib << 20);
        seconds(Command::new("gzip").arg("-k").arg(&plain));
        let open = |path: &Path| operator.command(&format!("get queues --recording {}", path.display()));
        let round = |_| {
            [
                seconds(Command::new("zcat").arg(&compressed)),
                seconds(&mut open(&compressed)),
                seconds(&mut open(&plain)),
            ]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let [zcat, from_compressed, from_plain] =
            [0, 1, 2].map(|program| median(rounds.iter().map(|round| round[program]).collect()));

        let mut console = operator.open(&format!("replay --paused {}", compressed.display()));
        console.see("Preemptions");
        let seek = |step: i64| {
            let target =
                Timestamp::from_millisecond(START_MS + length * (step * 17 % SEEKS + 1) / (SEEKS + 1) * 1000).unwrap();
            console.press(&format!(":seek {target}")).see(&target.to_string());
            let pressed = Instant::now();
            let header = target.strftime("%T paused").to_string();
            console.press("\r").until("the seek", |pty| pty.screen().contains(&header));
            pressed.elapsed().as_secs_f64() * 1e3
        };
        let seeks: Vec<_> = (0..SEEKS).map(seek).collect();
        let worst = seeks.iter().copied().fold(0.0, f64::max);
        let ratio = from_compressed / zcat;
        println!(
            "| {mib} MiB | {containers} | {zcat:.2} s | {from_compressed:.2} s | {ratio:.2} | {from_plain:.2} s | {:.0} MiB | {:.0} ms | {worst:.0} ms |",
            console.peak_mib(),
            median(seeks)
        );
    }
}
