//! Rewinding an attached console to a time before it attached, against a server that offers its log or refuses it.

use std::sync::Arc;

use jiff::{Timestamp, ToSpan};

use crate::support::binary::Operator;
use crate::support::http::{Reply, Request, Server};
use crate::support::{replies, witness};

const FILES: [&str; 2] = ["yarn-resourcemanager-rm.log.1", "yarn-resourcemanager-rm.log"];
const MOST_FETCHED: usize = 64 << 20;

/// A log in UTC+8 of `minutes` that end at `end`, with 200 kB for each. In each minute one node joins.
fn log(end: Timestamp, minutes: std::ops::Range<i64>) -> String {
    let minute = |ago: i64| {
        let time = (end - ago.minutes() + 8.hours()).strftime("%F %T,000");
        let filler = format!("{time} INFO ipc.Server: {}\n", "x".repeat(10_000)).repeat(20);
        format!("{filler}{time} INFO rmnode.RMNodeImpl: minus{ago}:1 Node Transitioned from NEW to RUNNING\n")
    };
    minutes.rev().map(minute).collect()
}

fn range_of(request: &Request, length: usize) -> std::ops::Range<usize> {
    let range = request.headers.lines().find_map(|line| line.strip_prefix("range: bytes=")).unwrap();
    match range.split_once('-').unwrap() {
        ("", last) => length.saturating_sub(last.parse().unwrap())..length,
        (first, last) => first.parse().unwrap()..last.parse::<usize>().unwrap() + 1,
    }
}

#[test]
fn only_a_stretch_of_a_long_log_is_fetched() {
    let now = Timestamp::now();
    let files = Arc::new([log(now, 300..600), log(now, 0..300)]);
    let lengths = files.each_ref().map(String::len);
    let server =
        Server::start(move |request| match FILES.iter().position(|name| request.path() == format!("/logs/{name}")) {
            Some(file) => {
                let range = range_of(request, files[file].len());
                let modified = (now - (300 - 300 * file as i64).minutes()).strftime("%a, %d %b %Y %T GMT");
                let headers = format!(
                    "Content-Range: bytes {}-{}/{}\r\nLast-Modified: {modified}\r\n",
                    range.start,
                    range.end - 1,
                    files[file].len()
                );
                Reply::Whole(206, headers, files[file][range].into())
            }
            None if request.path() == "/logs/" => Reply::ok(&format!(
                r#"<A HREF="/logs/{}">a</A> <a href="{}">b</a> <a href="nodemanager.log">"#,
                FILES[0], FILES[1]
            )),
            None => replies::healthy(request),
        });
    let operator = Operator::of(&server.url);
    let mut console = operator.open("attach");
    witness::rewind(console.see("live"));
    console.press("$").see("live");
    console
        .press(":rewind 310min 30s\r")
        .see("Rebuilt from the ResourceManager's log")
        .see("5 h ago, from the log")
        .see("minus311:1 joined");
    let fetched = server.requests().into_iter().filter_map(|request| {
        let file = FILES.iter().position(|name| request.path().ends_with(name))?;
        Some(range_of(&request, lengths[file]).len())
    });
    assert!((MOST_FETCHED..MOST_FETCHED + (1 << 20)).contains(&fetched.sum()));
}

#[test]
fn a_refused_log_leaves_the_apps_that_the_cluster_remembers() {
    let server = Server::start(|request| match request.path() {
        "/logs/" => Reply::status(403, "User dr.who is unauthorized to access this page."),
        _ => replies::healthy(request),
    });
    let operator = Operator::of(&server.url);
    let mut console = operator.open("attach");
    witness::rewind(console.see("live"));
    console.press("$").see("live");
    console
        .press(":rewind 20s\r")
        .see("Only the apps are shown")
        .see("unauthorized")
        .see("from the list of apps")
        .see("only the scheduler's log would show");
    console.press("a").see("nightly");
}
