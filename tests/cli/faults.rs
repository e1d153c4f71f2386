//! Each endpoint in turn fails, hangs, is cut, is emptied or hides rows, on a cluster with known trouble.
//! Every command then gives the true answer, or says that it cannot.

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg32;
use serde_json::{Value, json};

use crate::support::binary::{Operator, Run, pick};
use crate::support::http::{Reply, Request, Server};
use crate::support::replies::APP;
use crate::support::troubled::{Cluster, STUCK, Trouble};

const ENDPOINTS: [&str; 10] = [
    "/info",
    "/metrics",
    "/nodes",
    "/scheduler",
    "/apps",
    "/jmx",
    "/nodes/w1:8041",
    "/apps/application_1_0001",
    "/appattempts",
    "/containers",
];
const FAULTS: [Fault; 7] =
    [Fault::Status, Fault::Page, Fault::Hang, Fault::Cut, Fault::Empty, Fault::HiddenRows, Fault::HiddenFigures];
const TROUBLES: [Trouble; 3] = [Trouble::StuckApp(7_200), Trouble::LostNode, Trouble::HeavyLoad];
const THREADS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Status,
    /// A web page, or JSON of another kind, with status 200.
    Page,
    Hang,
    Cut,
    /// The right wrapper, with nothing in it.
    Empty,
    /// The last row is left out.
    HiddenRows,
    /// As for a caller with no right to view an app.
    HiddenFigures,
}

/// What goes wrong in one run. `variant` picks among the forms of the fault.
#[derive(Clone, Copy, Debug)]
struct Case {
    trouble: Trouble,
    endpoint: &'static str,
    fault: Fault,
    variant: usize,
}

/// A command, and what in its output is the answer.
struct Question {
    line: String,
    answer: fn(&Run) -> Vec<String>,
}

impl Case {
    fn answer(self, request: &Request) -> Reply {
        let cluster = Cluster::with(self.trouble);
        let Some(mut body) = cluster.json(request).filter(|_| request.path().ends_with(self.endpoint)) else {
            return cluster.answer(request);
        };
        match self.fault {
            Fault::Status => return Reply::status([500, 503, 401, 403][self.variant % 4], "no"),
            Fault::Page => return Reply::ok(["<html>Sign in</html>", r#"{"error":"quota"}"#, ""][self.variant % 3]),
            Fault::Hang => return Reply::Hang,
            Fault::Cut => {
                let text = body.to_string();
                let length = [format!("Content-Length: {}\r\n", text.len()), String::new()];
                let head = format!("HTTP/1.1 200 OK\r\n{}\r\n", length[self.variant % 2]);
                return Reply::Raw((head + &text[..1 + self.variant % (text.len() - 1)]).into());
            }
            Fault::Empty => {
                let nothing = [json!({}), Value::Null][self.variant % 2].clone();
                body.as_object_mut().unwrap().values_mut().for_each(|inside| *inside = nothing.clone());
            }
            Fault::HiddenRows => drop(rows_of(&mut body).map(Vec::pop)),
            Fault::HiddenFigures => {
                let hide = |row: &mut Value| row["startedTime"] = json!(0);
                rows_of(&mut body).into_iter().flatten().for_each(hide);
                body.get_mut("app").map(hide);
            }
        }
        cluster.dated(&body)
    }
}

/// The first list in a reply.
fn rows_of(value: &mut Value) -> Option<&mut Vec<Value>> {
    match value {
        Value::Array(rows) => Some(rows),
        Value::Object(fields) => fields.values_mut().find_map(rows_of),
        _ => None,
    }
}

fn fields(run: &Run, names: &str) -> Vec<String> {
    pick(&serde_json::from_str(&run.out).unwrap(), names)
}

/// The ids and names in a text, in the order of their first mention.
fn mentions(run: &Run) -> Vec<String> {
    let known =
        ["_01_000001", "_01_000002", APP, STUCK, "w1:8041", "w2:8041", "w3:8041", "root.etl", "HEAVY", "no-node-fits"];
    known.into_iter().filter(|name| run.out.contains(name)).map(Into::into).collect()
}

fn questions() -> Vec<Question> {
    let ask = |line: &str, answer| Question { line: line.into(), answer };
    vec![
        ask("why -o json", |run| fields(run, "app cause")),
        ask("why", mentions),
        ask("get nodes -o json", |run| fields(run, "id state")),
        ask("get apps --sort id -o json", |run| fields(run, "id state")),
        ask("get users -o json", |run| fields(run, "user apps")),
        ask("get queues -o json", |run| fields(run, "path")),
        ask("get pending -o json", |run| fields(run, "tasks")),
        ask("get tasks --sort id -o json", |run| fields(run, "id")),
        ask("get tasks --sort id --filter node=w1 -o json", |run| fields(run, "id")),
        ask("get alerts -o json", |run| fields(run, "name")),
        ask("report", mentions),
        ask(&format!("app kill {APP} --dry-run"), mentions),
        ask("task kill container_1_0001_01_000001 --dry-run", mentions),
        ask("node drain w1 --dry-run", mentions),
    ]
}

fn operator(server: &Server, timeout: &str) -> Operator {
    let operator = Operator::new();
    let context = format!("default_context = 'a'\n[contexts.a]\nurl = '{}'\ntimeout = '{timeout}'", server.url);
    operator.configure(&format!("{context}\n[alerts]\nload_after = '0s'"));
    operator
}

fn truths(trouble: Trouble) -> Vec<Vec<String>> {
    let server = Server::start(move |request| Cluster::with(trouble).answer(request));
    let operator = operator(&server, "15s");
    assert_eq!(operator.run("check").code, 1, "{trouble:?}");
    let truth = |question: &Question| {
        let run = operator.run(&question.line);
        assert_eq!(run.code, 0, "{trouble:?}, {}: {}", question.line, run.err);
        (question.answer)(&run)
    };
    questions().iter().map(truth).collect()
}

/// What was wrong with the answers.
fn untruths(case: Case, truths: &[Vec<String>]) -> Vec<String> {
    let server = Server::start(move |request| case.answer(request));
    let operator = operator(&server, if case.fault == Fault::Hang { "300ms" } else { "15s" });
    let checked = operator.run("check");
    let mut wrong = Vec::from_iter((![1, 3].contains(&checked.code)).then(|| format!("{case:?}: {}", checked.out)));
    for (question, truth) in questions().iter().zip(truths) {
        let run = operator.run(&question.line);
        let is_right =
            if run.code == 0 { (question.answer)(&run) == *truth } else { run.code == 1 && !run.err.is_empty() };
        wrong.extend(
            (!is_right).then(|| format!("{case:?}: {} exits {}:\n{}{}", question.line, run.code, run.out, run.err)),
        );
    }
    assert!(server.writes().is_empty());
    wrong
}

#[test]
fn every_command_gives_the_true_answer_or_says_that_it_cannot() {
    let seed = std::env::var("SCHEDTOP_FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut random = Pcg32::seed_from_u64(seed);
    let truths = TROUBLES.map(truths);
    let mut cases = Vec::new();
    for endpoint in ENDPOINTS {
        for fault in FAULTS.into_iter().filter(|fault| *fault != Fault::HiddenFigures || endpoint.starts_with("/apps"))
        {
            // The trouble that this endpoint shows, if it shows one.
            let shown = ["/apps", "/nodes", "/metrics"].iter().position(|path| *path == endpoint);
            let trouble = shown.unwrap_or(random.next_u32() as usize % TROUBLES.len());
            let case = Case { trouble: TROUBLES[trouble], endpoint, fault, variant: random.next_u32() as usize };
            cases.push((case, &truths[trouble]));
        }
    }
    let wrong: Vec<_> = std::thread::scope(|scope| {
        let share =
            |first| cases.iter().skip(first).step_by(THREADS).flat_map(|(case, truths)| untruths(*case, truths));
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || Vec::from_iter(share(first)))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(wrong.is_empty(), "{} wrong answers:\n{}", wrong.len(), wrong.join("\n\n"));
}
