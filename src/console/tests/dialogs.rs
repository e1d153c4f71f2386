//! Tests that no action is carried out without deliberate confirmation.

use super::*;

use crate::console::state::{ExitMode, Leave};
use crate::model::action::{Action, Outcome, TargetResult};
use crate::model::app::App;
use crate::model::cluster::{Cluster, SchedulerLocation, Totals};
use crate::model::impact::{Harm, Impact};
use crate::model::plan::{Method, Plan, Target};
use crate::model::table::Reading;
use crate::model::task::TaskScope;
use crate::source::gate::Consent;

impl Console {
    /// Answers the request for a plan among `effects`, as a source would.
    pub(super) fn plan(&mut self, effects: Vec<ConsoleEffect>, adjust: impl Fn(&mut Plan)) {
        for effect in effects {
            if let ConsoleEffect::Plan(request_id, action) = effect {
                let mut plan = Plan::new(action.clone());
                if let Action::Node { nodes, .. } = action {
                    plan.targets = nodes.iter().map(|node| Target::new(&node.0, "up, 64 GiB")).collect();
                }
                adjust(&mut plan);
                self.send(ConsoleEvent::PlanReady(request_id, Ok(Box::new(plan))));
            }
        }
    }
}

fn consent(effects: &[ConsoleEffect]) -> Option<Consent> {
    effects
        .iter()
        .find_map(|effect| if let ConsoleEffect::CarryOut(_, _, consent) = effect { Some(*consent) } else { None })
}

#[test]
fn a_dialog_names_its_targets_its_victims_and_the_marks_out_of_sight() {
    let mut console = Console::sample(80, 24);
    let tasks = console.live.tasks.iter().find(|(scope, _)| **scope != TaskScope::All).unwrap().1.clone();
    let effects = console.keys("1 j j space space /w-002 enter D");
    console.plan(effects, |plan| {
        plan.victims = tasks.iter().map(|task| (**task).clone()).collect();
        let app = |name: &str, user: &str| App {
            id: format!("app-{name}").into(),
            name: name.into(),
            user: user.into(),
            ..App::default()
        };
        plan.add_impact(Impact::on(&app("shell", "bob"), Harm::LosesTasks, "2 tasks (4 GiB) there"));
        plan.add_impact(Impact::on(&app("orders", "dana"), Harm::StartsOver, "its master is there"));
        plan.risks.push("Running apps may still need shuffle data from there.".into());
    });
    insta::assert_snapshot!("dialog", console.screen());
}

#[test]
fn only_y_confirms_and_only_once_the_plan_is_on_screen() {
    let mut console = Console::sample(80, 24);
    let effects = console.keys("X y y");
    assert_eq!(consent(&effects), None);
    console.plan(effects, |_| {});
    assert_eq!(consent(&console.keys("enter space X")), None);
    assert_eq!(consent(&console.send(ConsoleEvent::Paste("y\n".into()))), None);
    assert_eq!(consent(&console.keys("y")), Some(Consent::Given));
    console.shows("Disable 1 node on prod-eu: pending");
    assert!(console.keys("q").is_empty(), "quitting asks again while an action runs");

    let failure = TargetResult { target: "w-017:8041".into(), result: Err("rm refused (403)".into()) };
    console.send(ConsoleEvent::ActionFinished(console.last_request_id, Ok(Outcome::Settled(vec![failure]))));
    console.update(ConsoleEvent::Tick, NOW + std::time::Duration::from_secs(600));
    console.shows("Failed. w-017:8041: rm refused (403)");
}

#[test]
fn a_large_batch_needs_yes_typed_and_a_hazard_needs_force() {
    let mut console = Console::sample(80, 24);
    let effects = console.keys("space space space space X");
    console.plan(effects, |_| {});
    assert_eq!(consent(&console.keys("y enter")), None);
    assert_eq!(consent(&console.keys("e s enter")), Some(Consent::Given));
    let effects = console.keys("X");
    console.plan(effects, |plan| plan.hazards.push("it is the last".into()));
    assert_eq!(consent(&console.keys("y e s enter backspace")), None);
    assert_eq!(consent(&console.keys("force enter")), Some(Consent::Forced));
}

#[test]
fn a_late_plan_does_not_fill_another_dialog() {
    let mut console = Console::sample(80, 24);
    let abandoned = console.keys("X esc");
    console.keys("j D");
    console.plan(abandoned, |_| {});
    assert_eq!(consent(&console.keys("y")), None);
}

#[test]
fn leaving_a_scheduler_in_this_process_asks_first() {
    let leave = |effects: Vec<ConsoleEffect>| {
        effects.into_iter().find_map(|effect| if let ConsoleEffect::Leave(how) = effect { Some(how) } else { None })
    };
    let running = |tasks| {
        let totals = Totals { running_tasks: Some(tasks), pending_tasks: Some(5), ..Totals::default() };
        Delta::Totals(Reading::new(totals, fresh()))
    };
    let mut console = Console::sample(100, 24);
    assert_eq!(leave(console.keys("ctrl-z")), Some(Leave::Suspend));
    let here = Cluster { scheduler_location: SchedulerLocation::ThisProcess, ..Cluster::default() };
    console.feed([Delta::Cluster(Reading::new(here, fresh())), running(3)]);
    for keys in ["q", "ctrl-c ctrl-c", "Q", ":ctx space prod enter"] {
        assert_eq!(leave(console.keys(&format!("{keys} enter q"))), None);
        console.shows("3 running tasks will be stopped");
        console.shows("5 pending tasks will stay queued");
        console.keys("esc");
    }
    assert_eq!(leave(console.keys("q y")), Some(Leave::Quit(ExitMode::Clean)));

    console.feed([running(0)]);
    assert_eq!(leave(console.keys("q")), Some(Leave::Quit(ExitMode::Clean)));
    assert_eq!(leave(console.keys("ctrl-z")), None);
    console.shows("is paused until `fg`");
    assert_eq!(leave(console.keys("y")), Some(Leave::Suspend));
}

#[test]
fn a_small_screen_shows_the_worst_outcome_and_the_hazard_however_many_apps_suffer() {
    let mut console = Console::sample(80, 24);
    let effects = console.keys("1 j j D");
    console.plan(effects, |plan| {
        let app = |name: String| App {
            id: format!("app-{name}").into(),
            name: name.into(),
            user: "bob".into(),
            ..App::default()
        };
        (0..40).for_each(|number| {
            plan.add_impact(Impact::on(&app(format!("job{number}")), Harm::LosesTasks, "2 tasks end"))
        });
        plan.add_impact(Impact::on(
            &app("billing".into()),
            Harm::Fails,
            "its master is there, and has no attempt left",
        ));
        plan.hazards.push("an app would fail".into());
        plan.effects.push("The node is shrunk to nothing.".into());
    });
    for words in [
        "1 app fails, 40 lose containers",
        "✖ fails       billing of user bob",
        "its AM is there",
        "Needs force: an app would fail.",
        "type force",
    ] {
        console.shows(words);
    }
    console.keys("d G");
    console.shows("The node is shrunk to nothing.");
}

#[test]
fn a_drain_by_the_sites_commands_shows_them_exactly_even_if_apps_are_harmed() {
    let mut console = Console::sample(120, 36);
    let effects = console.keys("1 j j D");
    console.plan(effects, |plan| {
        plan.methods.insert("w-002".into(), Method::SiteCommands);
        plan.effects = vec!["Its tasks end.".into(), "$ ssh master drain cores".into()];
        plan.add_impact(Impact::on(&App::default(), Harm::LosesTasks, "2 tasks there"));
    });
    console.shows("Its containers end.");
    console.shows("$ ssh master drain cores");
}
