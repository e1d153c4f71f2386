//! `schedtop doctor`.

use std::io::Write;

use anyhow::ensure;

use super::invocation::Invocation;
use crate::model::text::Text;
use crate::model::units;
use crate::source::remote::client::clock_lead_ms;
use crate::source::yarn::Yarn;
use crate::source::yarn::doctor::{Finding, Verdict};

pub async fn run(invocation: &Invocation, out: &mut dyn Write) -> anyhow::Result<()> {
    let target = invocation.target()?;
    let mut failures = 0;
    let mut report = |Finding { step, verdict, words }| {
        failures += usize::from(verdict == Verdict::Fail);
        // A reader that has gone does not change the verdict.
        let _ = writeln!(out, "{:<5} {step:<13} {words}", <&str>::from(verdict)).and_then(|()| out.flush());
    };
    // An address that does not answer is examined step by step, as a ResourceManager's.
    if let Ok(Some(server)) = target.server().await {
        let about: serde_json::Value = server.get(&[], &()).await?;
        let product = Text::from(about["product"].as_str().unwrap_or_default());
        let words = format!("{product} answers, and takes the token").into();
        report(Finding { step: "server", verdict: Verdict::Good, words });
        report(Finding::of_clock(clock_lead_ms(&server.open(&[], &()).await?)));
    } else {
        let yarn = Yarn::new(target.name, &target.connection, target.site, &invocation.0.paths.state_dir)?;
        yarn.examine(&mut report).await;
    }
    ensure!(failures == 0, "{} failed", units::counted(failures, "step"));
    Ok(())
}
