//! Submitting, waiting and reading logs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::lingering;
use crate::support::assert_has;
use crate::support::server::submitter;

#[test]
fn a_command_gets_its_arguments_folder_and_environment_exactly() {
    let ada = submitter().with("ODD", "a b\n'c'");
    let server = ada.serve("");
    let script = ada.write("work/show.sh", r#"{ printf '[%s]' "$@"; pwd -P; echo "$ODD|$SCHEDTOP_TOKEN|"; } > seen"#);
    let folder = script.parent().unwrap().canonicalize().unwrap();
    let mut submit = ada.command("submit -- sh show.sh '' 'two words' '$HOME; *' --count");
    submit.arg(OsStr::from_bytes(b"\xff")).current_dir(&folder).env("SCHEDTOP_TOKEN", server.token("token"));
    assert_eq!(submit.output().unwrap().stdout, b"app-0001\n");
    assert_eq!(ada.ok("wait app-0001"), "app-0001 finished: 1 succeeded\n");
    let rest = format!("{}\na b\n'c'||\n", folder.display());
    let expected = [b"[][two words][$HOME; *][--count][\xff]", rest.as_bytes()].concat();
    assert_eq!(std::fs::read(folder.join("seen")).unwrap(), expected);
}

#[test]
fn every_policy_runs_an_array_within_its_slots() {
    for policy in ["priority", "fifo", "capacity", "fair"] {
        let ada = submitter();
        let _server = ada.serve(&format!("--slots 2 --policy {policy}"));
        let script = "echo +$SCHEDTOP_INDEX >> $HOME/trace; sleep 0.05; echo - >> $HOME/trace";
        ada.ok(&format!("wait {}", ada.submit(&format!("--count 6 --shell -- '{script}'"))));
        let trace = ada.read("trace");
        let running = trace.lines().scan(0, |running, line| {
            *running += if line == "-" { -1 } else { 1 };
            Some(*running)
        });
        assert!(running.max() <= Some(2), "{policy}: {trace}");
        let mut indexes: Vec<_> = trace.lines().filter_map(|line| line.strip_prefix('+')).collect();
        indexes.sort_unstable();
        assert_eq!(indexes, ["0", "1", "2", "3", "4", "5"], "{policy}");
    }
}

#[test]
fn lines_are_read_as_people_save_them_and_a_failure_is_named() {
    let ada = submitter();
    let _server = ada.serve("--slots 1");
    let file = ada.write("lines", "\u{feff}echo one | tr o 0\r\n\r\n  # a comment\r\necho two >&2; exit 3\r\necho é");
    let app = ada.submit(&format!("--from {} --name mixed --queue etl --priority -2", file.display()));
    let waited = ada.fails(&format!("wait {app}"), &["1 of 1 app did not succeed"]);
    assert_eq!(waited.out, "app-0001 failed: 2 succeeded, 1 failed\n  task-000002 (index 1): exit 3\n");
    assert_eq!(ada.ok(&format!("logs {app}")), "0ne\ntwo\né\n");
    assert_eq!(ada.rows("get apps", "name user queue state priority"), ["mixed ada root.etl failed -2"]);

    let piped = ada.command("submit --from -").stdin(std::fs::File::open(ada.write("one", "true")).unwrap()).output();
    assert_eq!(piped.unwrap().stdout, b"app-0002\n");
}

#[test]
fn failures_are_retried_and_a_time_limit_is_one() {
    let ada = submitter();
    let _server = ada.serve("--slots 2 --grace 100ms");
    let flaky = ada.submit("--retries 2 --shell -- 'echo try $SCHEDTOP_ATTEMPT; [ $SCHEDTOP_ATTEMPT = 2 ]'");
    let slow = ada.submit("--retries 1 --time-limit 200ms -- sleep 600");
    let missing = ada.submit("-- no-such-program");
    let waited = ada.fails(&format!("wait {flaky} {slow} {missing}"), &["2 of 3 apps"]);
    assert_has(&waited.out, &["app-0001 finished", "time limit", "cannot start no-such-program: it is not in"]);
    assert_eq!(ada.ok("logs task-000001"), "try 1\n--- schedtop: attempt 2 ---\ntry 2\n");
}

#[test]
fn each_gpu_has_one_task_at_a_time() {
    let ada = submitter();
    let _server = ada.serve("--slots 8 --resource gpu=4,5,7");
    let tell = "echo $SCHEDTOP_RESOURCE_GPU=$CUDA_VISIBLE_DEVICES >> $HOME/ids";
    let first = ada.submit(&format!("--resource gpu=2 --shell -- '{tell}; {}'", lingering("pids")));
    ada.await_file("ids", 1);
    let rest = ada.submit(&format!("--resource gpu=1 --count 2 --shell -- '{tell}; {}'", lingering("pids")));
    assert_eq!(ada.await_file("ids", 2), "4,5=4,5\n7=7\n");
    assert_eq!(ada.rows("get tasks", "state note"), ["pending null", "running gpu 4,5", "running gpu 7"]);
    assert_has(&ada.ok("why"), &["Each task needs 1 gpu, with 0 free. The machine is running 2 tasks."]);
    ada.write("release", "");
    ada.ok(&format!("wait {first} {rest}"));
}

#[test]
fn what_could_never_run_is_refused_and_leaves_no_app() {
    let ada = submitter();
    ada.fails("submit -- true", &["no cluster is set", "schedtop serve"]);
    let _server = ada.serve("--slots 2 --memory 1GiB");
    ada.fails("submit --cores 3 -- true", &["asks for 3 cores", "offers 2"]);
    ada.fails("submit --memory 2g -- true", &["asks for 2 GiB", "offers 1 GiB"]);
    ada.fails("submit --resource gpu=1 -- true", &["1 gpu", "offers none"]);
    ada.fails("submit --count 100001 -- true", &["from 1 to 100,000 tasks"]);
    ada.fails("submit --queue 'a b' -- true", &["cannot be a queue"]);
    ada.fails("submit --dir /no/such -- true", &["has no folder /no/such"]);
    ada.fails("submit --from -", &["standard input holds no command"]);
    ada.fails("submit --read-only -- true", &["read-only"]);
    ada.fails("wait app-0009", &["app-0009: no such app"]);
    ada.fails("logs task-9", &["task-9: no such task"]);
    assert_eq!(ada.rows("get apps", "id"), [""; 0]);
}

#[test]
fn a_followed_log_ends_with_its_task() {
    let ada = submitter();
    let _server = ada.serve("");
    ada.submit(&format!("--shell -- 'echo before; {}; printf \"\\033[2Jafter\\n\"'", lingering("pid")));
    let mut follower = ada.open("logs -f task-000001");
    follower.see("before");
    ada.write("release", "");
    assert_eq!(follower.see(r"before\s+\[2Jafter").finish(), 0);
}

#[test]
fn the_longest_array_is_listed_in_part_and_killed_whole() {
    let ada = submitter();
    let _server = ada.serve("--slots 1");
    let app = ada.submit(&format!("--count 100000 --shell -- '{}'", lingering("pid")));
    assert_has(&ada.fails("get tasks", &["1,001 of 100,000 live tasks are listed"]).out, &["task-000001"]);
    assert_has(&ada.ok(&format!("app kill {app} --yes --timeout 2m")), &["98,999 more pending tasks"]);
    assert_eq!(ada.fails(&format!("wait {app}"), &[]).out, "app-0001 killed: 100,000 killed\n");
}

#[test]
fn the_systemd_unit_finds_schedtop_wherever_the_manual_installs_it() {
    let unit = include_str!("../../../packaging/schedtop.service");
    let setting = |name| unit.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    for folder in [".local/bin", ".cargo/bin"] {
        let ada = submitter();
        std::fs::create_dir_all(ada.home().join(folder)).unwrap();
        std::os::unix::fs::symlink(crate::support::binary::BINARY, ada.home().join(folder).join("schedtop")).unwrap();
        let words: Vec<_> = setting("ExecStart=").split(' ').collect();
        let path = setting("Environment=PATH=").replace("%h", ada.home().to_str().unwrap());
        let started = std::process::Command::new(words[0]).args(&words[1..]).arg("--help").env("PATH", path).output();
        assert!(started.unwrap().status.success(), "{folder}");
    }
}

#[test]
fn alerts_about_a_simulation_go_by_its_own_clock() {
    let ada = submitter();
    let _server = ada.serve("--demo tour");
    let said = ada.run("check").out + &ada.ok("get alerts") + &ada.ok("report");
    assert!(said.starts_with("SCHEDTOP ") && !said.contains("UNKNOWN -"), "{said}");
    assert!(!regex::Regex::new(r"\d d\b").unwrap().is_match(&said), "nothing there is days old: {said}");
}

#[test]
fn tasks_are_found_by_their_apps_name_or_number_in_any_case() {
    let ada = submitter();
    let _server = ada.serve("");
    ada.ok(&format!("wait {}", ada.submit("--name Nightly -- true")));
    for app in ["APP-0001", "nightly", "1"] {
        assert_eq!(ada.rows(&format!("get tasks --filter app={app}"), "id age_s"), ["task-000001 null"]);
    }
    ada.fails("get tasks --filter app=weekly", &["weekly: no such app"]);
}

#[test]
fn a_lone_carriage_return_cannot_hide_a_command() {
    let ada = submitter();
    let _server = ada.serve("");
    let file = ada.write("lines", "true\n# note\recho HIDDEN\n");
    ada.fails(&format!("submit --from {}", file.display()), &["line 2", "carriage return"]);
    assert_eq!(ada.rows("get apps", "id"), [""; 0]);
}

#[test]
fn a_dry_run_queues_nothing_and_is_refused_as_the_real_one_would_be() {
    let ada = submitter();
    let _server = ada.serve("--slots 2");
    assert_has(&ada.ok("submit --dry-run --count 3 -- make test"), &["make: 3 tasks of ada", "nothing was queued"]);
    ada.fails("submit --dry-run --cores 3 -- true", &["asks for 3 cores"]);
    assert_eq!(ada.submit("-- true"), "app-0001");
}

#[test]
fn the_submitter_chooses_the_environment_and_every_variable_arrives() {
    let ada = submitter().with("KEY", "hunter2").with("WANTED", "yes");
    let _server = ada.serve("");
    let app = ada.submit("--clean-env --env WANTED --env SET=a=b --shell -- 'echo $KEY/$WANTED/$SET/$USER'");
    assert_eq!(ada.ok(&format!("logs -f {app}")), "/yes/a=b/ada\n");
    ada.fails("submit --env UNSET -- true", &["--env UNSET: it is not set"]);

    assert!(ada.command("submit -- env").env(OsStr::from_bytes(b"N\xe9"), "odd").status().unwrap().success());
    let printed = ada.command("logs -f app-0002").output().unwrap().stdout;
    assert!(printed.split(|byte| *byte == b'\n').any(|line| line == b"N\xe9=odd"));
}

#[test]
fn why_explains_a_failed_command() {
    let ada = submitter();
    let _server = ada.serve("--slots 4");
    ada.write("trace", "Traceback (most recent call last):\n  File \"j.py\", line 1, in f\n    g()\nKeyError: 'id'\n");
    let cases = [
        ("--shell -- 'cat $HOME/trace; exit 1'", "user-code", "threw an exception: KeyError: 'id'"),
        ("--shell -- 'cat $HOME/trace; seq 20; exit 3'", "user-code", "status 3. Its output ends with: 20"),
        (
            "--count 3 --shell -- 'exit $((SCHEDTOP_INDEX == 1))'",
            "user-code",
            "(index 1) exited with status 1. 1 of 3 tasks failed",
        ),
        ("--shell -- nosuch", "missing-file", "nosuch"),
        ("-- /nosuch", "missing-file", "cannot start nosuch"),
        ("--time-limit 1s -- sleep 60", "timed-out", "--time-limit 2s"),
        ("--shell -- 'kill -9 $$'", "killed", "signal 9"),
    ];
    let apps = cases.map(|(job, ..)| ada.submit(job));
    for (app, (job, cause, words)) in apps.iter().zip(cases) {
        ada.run(&format!("wait {app}"));
        assert_eq!(ada.rows(&format!("why {app}"), "cause"), [cause], "{job}");
        assert_has(&ada.rows(&format!("why {app}"), "detail fix")[0], &[words]);
    }
    assert_eq!(ada.ok(&format!("logs {} --grep keyerror", apps[0])), "task-000001: KeyError: 'id'\n");
    assert_eq!(ada.rows("get usage", "user apps failed"), ["ada 7 7"]);
    ada.open("attach")
        .see("schedtop")
        .press(&format!(":why {}\r", apps[0]))
        .see("KeyError")
        .press("l")
        .see("Traceback");
}
