//! Actions: one request each for people, and a plan and its execution apart for consoles.

use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::post;
use serde::Deserialize;
use serde_json::json;

use super::Api;
use super::reply::{Problem, Reply, json, parse};
use crate::model::action::{Action, DEFAULT_DEADLINE, Ending, NodeChange, Outcome, Refusal};

use crate::model::simulation::Control;
use crate::model::text::Text;
use crate::sim::scenario::built_in;
use crate::source::Source;
use crate::source::gate::Consent;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    dry_run: bool,
    force: bool,
    reason: Option<Text>,
    #[serde(with = "humantime_serde")]
    deadline: Option<Duration>,
}

pub fn routes() -> Router<Api> {
    let fixed = Router::new().route("/v1/plan", post(plan)).route("/v1/carry-out", post(carry_out));
    ["nodes", "tasks", "apps"].into_iter().fold(fixed.route("/v1/steer", post(steer)), |routes, kind| {
        routes.route(
            &format!("/v1/{kind}/{{id}}/{{verb}}"),
            post(move |api, path, options| act(kind, api, path, options)),
        )
    })
}

fn action(kind: &str, id: String, verb: &str, options: &Options) -> Result<Action, Problem> {
    let node = |change| Action::Node { nodes: vec![id.clone().into()], change, reason: options.reason.clone() };

    Ok(match (kind, verb) {
        ("nodes", "disable") => node(NodeChange::Disable),
        ("nodes", "drain") => node(NodeChange::Drain { deadline: options.deadline.unwrap_or(DEFAULT_DEADLINE) }),
        ("nodes", "enable") => node(NodeChange::Enable { size: None }),
        ("tasks", "kill") => Action::Task { tasks: vec![id.into()], ending: Ending::Kill },
        ("tasks", "preempt") => Action::Task { tasks: vec![id.into()], ending: Ending::Preempt },
        ("apps", "kill") => Action::KillApps(vec![id.into()]),
        _ => return Err(Problem(StatusCode::NOT_FOUND, format!("{kind} have no action `{verb}`"))),
    })
}

async fn act(
    kind: &'static str,
    State(api): State<Api>,
    Path((id, verb)): Path<(String, String)>,
    Query(options): Query<Options>,
) -> Reply {
    let gate = &api.session.gate;
    let mut plan = gate.propose(&action(kind, id, &verb, &options)?).await?;
    if options.dry_run {
        let victims: Vec<_> = plan.victims.iter().map(|task| &task.id).collect();
        return json(
            &json!({ "targets": plan.targets, "effects": plan.effects, "ends": victims, "needs_force": plan.hazards }),
        );
    }
    let consent = if options.force { Consent::Forced } else { Consent::Given };
    // As with --yes, asking is consent to whatever a second plan names.
    let results = loop {
        match gate.carry_out(plan, consent).await? {
            Outcome::Settled(results) => break results,
            Outcome::AskAgain(next) => plan = *next,
        }
    };
    let rows = results.into_iter().map(|done| match done.result {
        Ok(words) => Ok(json!({ "target": done.target, "result": words })),
        Err(why) => Err(Refusal::impossible(format!("{}: {why}", done.target))),
    });
    json(&rows.collect::<Result<Vec<_>, _>>()?)
}

async fn plan(State(api): State<Api>, body: Bytes) -> Reply {
    json(&api.hub.plan(&parse("the action", body)?).await?)
}

/// The console's own gate has dealt with consent and force.
async fn carry_out(State(api): State<Api>, body: Bytes) -> Reply {
    json(&api.session.gate.carry_out(parse("the plan", body)?, Consent::Forced).await?)
}

async fn steer(State(api): State<Api>, body: Bytes) -> Reply {
    let control = parse("the control", body)?;
    if matches!(&control, Control::SwitchScenario(name) if built_in::find(name.raw()).is_none()) {
        return Err(Refusal::impossible("a server switches only to a built-in scenario").into());
    }
    json(&api.session.gate.steer(control).await?)
}
