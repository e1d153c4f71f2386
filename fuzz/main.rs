//! Feeds the parser that `FUZZ_TARGET` names. `fuzz/run` builds and starts it.
#![no_main]

use std::sync::LazyLock;

use schedtop::fuzz;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("filter") => fuzz::filter,
    Ok("settings") => fuzz::settings,
    Ok("trace") => fuzz::trace,
    Ok("scenario") => fuzz::scenario,
    Ok("manager-log") => fuzz::manager_log,
    Ok("llap-log") => fuzz::llap_log,
    Ok("yarn") => fuzz::yarn_reply,
    Ok("slurm") => fuzz::slurm_outputs,
    Ok("failure") => fuzz::failure,
    Ok("recording") => fuzz::recording,
    Ok("entries") => fuzz::recorded_entries,
    other => panic!("FUZZ_TARGET names no target: {other:?}"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
