//! A cluster's replies about one failed app, kept with the verdict that they led to.
//!
//! A verdict comes from several servers, so they are recorded, and played again, by an HTTP proxy.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::binary::Operator;
use super::http::{Reply, Request, Server};

/// The settings that a verdict rests on. The others name folders and the environment.
const SETTINGS: [&str; 5] = [
    "yarn.log",
    "yarn.timeline-service.enabled",
    "yarn.timeline-service.webapp",
    "yarn.scheduler.max",
    "mapreduce.jobhistory.webapp",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedFailure {
    pub name: String,
    pub url: String,
    pub app: String,
    pub cause: String,
    /// What the detail has to say.
    pub words: Vec<String>,
    pub fix: Option<String>,
    /// The status and the body for each address.
    pub replies: BTreeMap<String, (u16, String)>,
}

/// The time from which ended apps are asked for differs at each run.
fn route(request: &Request) -> &str {
    request.target.split("&finishedTimeBegin").next().unwrap()
}

fn ask(proxy: &Server, url: &str, app: &str) -> Value {
    Operator::of(url).json(&format!("why {app} --proxy {}", proxy.url))[0].clone()
}

/// Runs `why` on the cluster at `url`, whose files are in `folder`. Returns the verdict too.
pub fn record(url: &str, folder: &str, name: &str, app: &str) -> (RecordedFailure, Value) {
    let replies = Arc::new(Mutex::new(BTreeMap::new()));
    let kept = Arc::clone(&replies);
    let folder = folder.to_owned();
    let proxy = Server::start(move |request| {
        let (server, path) = request.target.trim_start_matches("http://").split_once('/').unwrap();
        let accept = request.headers.lines().find(|line| line.starts_with("accept:")).unwrap_or("accept: */*");
        let plain = Request { target: format!("/{path}"), headers: format!("{accept}\r\n"), ..request.clone() };
        if std::net::TcpStream::connect(server).is_err() {
            return Reply::Raw(Vec::new());
        }
        let whole = String::from_utf8_lossy(&plain.forward(server)).into_owned();
        let (head, body) = whole.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        kept.lock().unwrap().insert(route(request).to_owned(), (status, anonymous(path, body, &folder)));
        Reply::Raw(whole.into_bytes())
    });
    let verdict = ask(&proxy, url, app);
    let recorded = RecordedFailure {
        name: name.into(),
        url: url.into(),
        app: app.into(),
        cause: verdict["cause"].as_str().unwrap_or_default().into(),
        words: Vec::new(),
        fix: verdict["fix"].as_str().map(Into::into),
        replies: replies.lock().unwrap().clone(),
    };
    (recorded, verdict)
}

/// `body` without the folders and the environment of the machine that ran the lab.
fn anonymous(path: &str, body: &str, folder: &str) -> String {
    let body = match serde_json::from_str::<Value>(body) {
        Ok(mut settings) if path == "conf" => {
            let is_kept =
                |property: &Value| SETTINGS.iter().any(|start| property["key"].as_str().unwrap().starts_with(start));
            settings["properties"].as_array_mut().unwrap().retain(is_kept);
            settings.to_string()
        }
        _ if path.starts_with("ws/v1/cluster/apps?") => r#"{"apps":null}"#.into(),
        _ if path.starts_with("ws/v1/cluster/metrics") => r#"{"clusterMetrics":{"appsRunning":0}}"#.into(),
        _ if path.contains("launch_container.sh") => {
            body.split_inclusive('\n').filter(|line| !line.starts_with("export ")).collect()
        }
        _ => body.into(),
    };
    let home = std::env::var("HOME").unwrap();
    let elsewhere =
        regex::Regex::new(&format!(r"{}\b(/\.[a-z]+)?|{}", regex::escape(&home), regex::escape(folder))).unwrap();
    elsewhere.replace_all(&body, "/lab").into_owned()
}

impl RecordedFailure {
    /// What `why` says now, given the same replies.
    pub fn verdict(&self) -> Value {
        let replies = self.replies.clone();
        let proxy = Server::start(move |request| match replies.get(route(request)) {
            Some((status, body)) => Reply::status(*status, body),
            None => Reply::status(404, "<html>Not Found</html>"),
        });
        ask(&proxy, &self.url, &self.app)
    }
}
