//! Tests the diagnosis on trails that the lab cannot easily stage. Real ones are in `tests/cli/failures.rs`.

use super::trail::{LogTail, Lookup};
use super::*;
use crate::model::activity::{Activity, Work};
use crate::model::snapshot::Delta;
use crate::model::table::Change;
use crate::model::test_data::{self, ago, fresh};

const MASTER: &str = "container_1_0001_01_000001";
const LOST_EXECUTOR: &str = "User class threw exception: org.apache.spark.SparkException: Lost task 0.3 in stage 0.0 \
    (TID 3) (w2 executor 1): ExecutorLostFailure (executor 1 exited) Reason: Container from a bad node: \
    container_1_0001_01_000002 on host: w2. Exit status: 137. Diagnostics: Killed by external signal";

fn failed_app(kind: &str, diagnostics: &str) -> App {
    App { kind: Some(kind.into()), state: AppState::Failed, diagnostics: Some(diagnostics.into()), ..App::default() }
}

/// Diagnoses `app`, whose master is task 1, on a cluster whose largest task has 8 GiB. Each log is given as the number
/// of its task, its name and its text.
fn diagnose(app: App, logs: &[(u32, &str, &str)]) -> Failure {
    let attempt = AttemptSummary { number: 1, master: Some(MASTER.into()), host: Some("w1".into()) };
    let mut trail = Trail::new(app, Some(vec![attempt]));
    loop {
        let lookup = match examine_app(&trail) {
            Ok(report) => return report.failure.unwrap(),
            Err(lookup) => lookup,
        };
        let answer = match &lookup {
            Lookup::Logs(task, _) => {
                let own = logs.iter().filter(|(number, ..)| task.raw().ends_with(&format!("_{number:06}")));
                let tails: Vec<_> =
                    own.map(|(_, file, text)| LogTail { file: (*file).into(), text: (*text).into() }).collect();
                if tails.is_empty() { Answer::Unavailable("gone".into()) } else { Answer::Logs(tails) }
            }
            Lookup::RoomFor(mb) => Answer::Room((*mb).min(8_192)),
            _ => Answer::Unavailable("none".into()),
        };
        trail.add(lookup, answer);
    }
}

fn master_exit(status: i64, report: &str) -> String {
    format!(
        "Application a failed 1 times due to AM Container for appattempt_1 exited with  exitCode: {status}\nDiagnostics: {report}"
    )
}

#[test]
fn a_signal_is_a_cause_only_if_the_log_shows_no_full_heap() {
    let cause = |logs: &[_]| diagnose(failed_app("SPARK", LOST_EXECUTOR), logs).cause;
    assert_eq!(cause(&[(2, "stdout", "# java.lang.OutOfMemoryError: Java heap space")]), FailureCause::HeapFull);
    assert_eq!(cause(&[(2, "stderr", "-XX:OnOutOfMemoryError='kill %p'")]), FailureCause::Killed);
    assert_eq!(cause(&[]), FailureCause::Unknown);
}

#[test]
fn a_driver_whose_heap_is_full_may_die_in_any_thread_but_an_executors_error_is_not_its_own() {
    let stopped = "User class threw exception: a.SparkException: Job 0 cancelled because SparkContext was shut down";
    let cause = |diagnostics: &str, log| diagnose(failed_app("SPARK", diagnostics), &[(1, "stderr", log)]).cause;
    for log in [
        "Exception in thread \"Logging-Cleaner\" java.lang.OutOfMemoryError: Java heap space",
        "Exception: java.lang.OutOfMemoryError thrown from the UncaughtExceptionHandler in thread \"Driver\"",
        "ERROR Utils: Uncaught exception in thread task-result-getter-0\njava.lang.OutOfMemoryError: Java heap space",
    ] {
        assert_eq!([cause(&master_exit(1, ""), log), cause(stopped, log)], [FailureCause::HeapFull; 2], "{log}");
    }
    let of_executor = "WARN TaskSetManager: Lost task 0.0 (w2 executor 1): java.lang.OutOfMemoryError: Java heap space";
    assert_eq!(cause(&master_exit(1, ""), of_executor), FailureCause::Unknown);
    assert_eq!(cause(stopped, of_executor), FailureCause::UserCode);
    let copied = "WARN YarnAllocator: Last 4096 bytes of stderr :\njava.lang.OutOfMemoryError: Java heap space";
    assert_eq!(cause(stopped, copied), FailureCause::UserCode);

    let traceback = "Traceback (most recent call last):\n  File \"j.py\", line 1, in f\nEOFError";
    let error = "Exception in thread \"serve-DataFrame\" java.lang.OutOfMemoryError: Java heap space";
    let python = failed_app("SPARK", "User application exited with status 1");
    assert_eq!(diagnose(python, &[(1, "stdout", traceback), (1, "stderr", error)]).cause, FailureCause::HeapFull);
}

#[test]
fn an_error_that_blames_an_executor_is_quoted_if_that_executor_was_not_lost() {
    let preempted = "Completed container container_1_0001_01_000009 on host: w9 (state: COMPLETE, exit status: -102)";
    let detail = |error: &str, log| {
        let diagnostics = format!("User class threw exception: a.SparkException: Lost task (w2 executor 1): {error}");
        let failure = diagnose(failed_app("SPARK", &diagnostics), &[(1, "stderr", log)]);
        assert_eq!(failure.cause, FailureCause::Unknown);
        failure.detail.to_string()
    };
    assert_eq!(
        detail("a.SparkException: Python worker exited unexpectedly (crashed)", preempted),
        "Executor 1 on w2 lost its Python process: Python worker exited unexpectedly"
    );
    assert_eq!(
        detail("a.FetchFailedException: Failed to connect to w3:7337", ""),
        "Executor 1 on w2 could not fetch shuffle data: a.FetchFailedException: Failed to connect to w3:7337"
    );
}

#[test]
fn a_larger_heap_leaves_room_for_the_overhead_that_the_job_has_set() {
    let logs = [
        (1, "stderr", "Will request 1 executor container(s), each with 1 core(s) and 6144 MB memory"),
        (2, "stdout", "# java.lang.OutOfMemoryError: Java heap space"),
        (2, LogTail::LAUNCH_SCRIPT, "java -Xmx4096m"),
    ];
    let fix = diagnose(failed_app("SPARK", LOST_EXECUTOR), &logs).fix;
    assert_eq!(fix, Some("raise spark.executor.memory to 6144m".into()));
}

#[test]
fn a_streaming_job_is_explained_by_its_scripts_own_error() {
    let log = "TaskAttempt: [attempt_1_0001_m_000000_0] using containerId: [container_1_0001_01_000002 on NM: [w2:1]\n\
               Diagnostics report from attempt_1_0001_m_000000_0: Error: java.lang.RuntimeException: \
               PipeMapRed.waitOutputThreads(): subprocess failed with code 1";
    let traceback = "Traceback (most recent call last):\n  File \"j.py\", line 1, in f\nKeyError: 'id'";
    let app = failed_app("MAPREDUCE", "Task failed task_1_0001_m_000000");
    assert_eq!(diagnose(app, &[(1, "syslog", log), (2, "stderr", traceback)]).quote, Some("KeyError: 'id'".into()));
}

#[test]
fn a_live_app_that_counts_losses_is_not_all_well() {
    let activity = Activity { work: Work::NoJob, recent_losses: 4, spare: None };
    let app = App { state: AppState::Running, activity: Some(activity.into()), ..App::default() };
    assert!(of_app(&Snapshot::default(), &app).unwrap().detail.raw().starts_with("The app has lost 4 containers"));
}

#[test]
fn a_failure_whose_time_is_hidden_still_counts() {
    let snapshot = test_data::snapshot([Delta::Apps(Change::upsert([failed_app("SPARK", "")], fresh()))]);
    assert_eq!(shared_causes::failed_since(&snapshot, ago(60)).len(), 1);
}

#[test]
fn a_fix_stays_within_the_largest_task() {
    let fix = |heap: &str, figures: &str| {
        let report =
            format!("Current usage: {figures} physical memory used; Dump of the process-tree: java -Xmx{heap}");
        diagnose(failed_app("SPARK", &master_exit(-104, &report)), &[]).fix.unwrap().to_string()
    };
    assert_eq!(fix("3g", "4.1 GB of 4 GB"), "raise spark.driver.memoryOverhead to 3072m");
    assert_eq!(fix("6144m", "7.1 GB of 7 GB"), "raise spark.driver.memoryOverhead to 2048m");
    assert!(fix("7g", "8.1 GB of 8 GB").ends_with("no task more than 8 GiB"));
}

#[test]
fn memory_outside_the_heap_is_not_cured_by_a_larger_heap() {
    let failure =
        diagnose(failed_app("SPARK", "User class threw exception: java.lang.OutOfMemoryError: Metaspace"), &[]);
    assert!(failure.fix.unwrap().raw().contains("MaxMetaspaceSize"));
}

#[test]
fn an_exception_that_was_only_logged_is_evidence_and_not_a_cause() {
    let log =
        "2026-03-01 03:12:05 ERROR retrying\njava.net.ConnectException: refused\n\tat x\n2026-03-01 03:12:06 INFO done";
    let failure = diagnose(failed_app("LAB", &master_exit(2, "")), &[(1, "syslog", log)]);
    assert_eq!(failure.cause, FailureCause::Unknown);
    assert!(failure.detail.raw().ends_with("status 2. Its log syslog says: java.net.ConnectException: refused"));
}

#[test]
fn mapreduce_is_explained_by_the_task_that_failed_the_job() {
    let log = "2026-03-01 03:12:05,000 INFO Diagnostics report from attempt_1_0001_r_000002_3: AttemptID:x Timed out after 600 secs\n\
               2026-03-01 03:12:06,000 INFO Diagnostics report from attempt_1_0001_m_000007_0: Error: Java heap space\n\
               2026-03-01 03:12:07,000 INFO Diagnostics report from attempt_1_0001_m_000008_0: Container killed by the ApplicationMaster.\n";
    let failure = diagnose(
        failed_app("MAPREDUCE", "Task failed task_1_0001_r_000002\nJob failed as tasks failed."),
        &[(1, "syslog", log)],
    );
    assert_eq!(failure.cause, FailureCause::TimedOut);
    assert!(
        failure.detail.raw().starts_with("Reduce task") && failure.detail.raw().ends_with("at least 2 containers.")
    );
}

#[test]
fn a_kill_names_who_did_it() {
    let detail = |diagnostics| killed(diagnostics).detail.to_string();
    assert_eq!(detail("Application a was killed by user j.doe"), "The app was killed by user j.doe.");
    assert_eq!(
        detail("Application a was killed by user bob at 10.0.0.7 with diagnostic message: too big"),
        "The app was killed by user bob at 10.0.0.7, with the message: too big"
    );
    assert_eq!(detail("Application killed by user."), "The app was killed: Application killed by user.");
}

#[test]
fn failures_that_share_a_reason_or_a_node_are_named_together() {
    let app = |number: u32, host: &str, exception: &str| App {
        id: format!("app-{number}").into(),
        finished: Some(ago(60)),
        ..failed_app("SPARK", &format!("Lost task ({host} executor 1): java.io.IOException: {exception}"))
    };
    let apps =
        [app(1, "w7", "row 17 is bad"), app(2, "w7", "row 9 is bad"), app(3, "w7", "closed"), app(4, "w1", "other")];
    let snapshot = test_data::snapshot([Delta::Apps(Change::upsert(apps.clone(), fresh()))]);
    let detail = |app: &App| shared_causes::with_related(&snapshot, app, from_row(app).unwrap()).detail.to_string();
    assert!(detail(&apps[0]).ends_with(
        "1 other app failed for the same reason within an hour: app-2. 3 apps failed on w7, of the 4 whose node is known."
    ));
    assert!(detail(&apps[3]).ends_with("IOException: other"));
}
