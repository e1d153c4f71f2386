//! Real commands, watched from terminals.

use rustix::process::Signal;

use super::lingering;
use crate::support::server::{is_alive, submitter};

#[test]
fn a_priority_task_preempts_a_real_one_while_a_second_terminal_watches() {
    let ada = submitter();
    let mut own = ada.open("local --listen 127.0.0.1:0 --slots 1");
    own.see("1 up");
    let slow = ada.submit(&format!("--queue batch --shell -- '{}'", lingering("slow")));
    let first_attempt = ada.await_file("slow", 1);
    let mut second = ada.open("attach");
    second.see("batch");

    let urgent = ada.submit(&format!("--priority 1 --queue urgent --shell -- '{}'", lingering("urgent")));
    ada.await_file("urgent", 1);
    assert!(!is_alive(&first_attempt));
    second.see(r"10 +batch +1 ").press("4").see(r"task-000002.*ended.*task-000001");
    ada.write("release", "");
    ada.ok(&format!("wait {slow} {urgent}"));
    assert_eq!(ada.read("slow").lines().count(), 2);
    // Until it has seen them end, the console would ask first.
    own.see("urgent").see(r" 0 tasks \+ 0 waiting");
    assert_eq!([second.press("qq").finish(), own.press("q").finish()], [0, 0]);
}

#[test]
fn leaving_the_console_asks_first_and_then_stops_its_tasks() {
    let ada = submitter();
    let mut own = ada.open("local --listen 127.0.0.1:0");
    own.see("1 up");
    ada.submit(&format!("--shell -- 'echo first; {}; echo second; exec sleep 600'", lingering("pid")));
    let pid = ada.await_file("pid", 1);
    let mut second = ada.open("attach");
    second.see("1 up").press(":tasks\r").see("task-000001").press("l").see("first");
    ada.write("release", "");
    second.see(r"first[^a-z]+second");
    own.press("q").see("1 (running )?task");
    assert!(is_alive(&pid));
    assert_eq!(own.press("y").finish(), 0);
    assert!(!is_alive(&pid));
}

#[test]
fn a_console_says_when_the_server_is_away_and_carries_on_when_it_is_back() {
    let ada = submitter();
    let mut server = ada.serve("");
    ada.submit("--queue before -- true");
    let mut console = ada.open("attach");
    console.see("before");
    server.signal(Signal::STOP);
    console.see("stale").see("before");
    server.signal(Signal::CONT);
    console.see_no("stale");
    server.end(Signal::KILL);
    console.see("stale");
    let _server = ada.serve("");
    ada.submit("--queue after -- true");
    console.see("after").see_no("stale");
}
