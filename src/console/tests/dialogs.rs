//! Nothing is carried out without a deliberate yes.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;

use super::*;
use crate::console::command::TABLE;
use crate::console::state::Mode;
use crate::model::action::{Action, Outcome, TargetResult};
use crate::model::plan::{Plan, Target};
use crate::model::task::TaskScope;
use crate::source::gate::Consent;

impl Console {
    /// Answers the request for a plan among `effects`, as a source would.
    fn plan(&mut self, effects: Vec<Effect>, adjust: impl Fn(&mut Plan)) {
        for effect in effects {
            if let Effect::Plan(ticket, action) = effect {
                let mut plan = Plan::new(action.clone());
                if let Action::Node { nodes, .. } = action {
                    plan.targets = nodes.iter().map(|node| Target::new(&node.0, "up, 64 GiB")).collect();
                }
                adjust(&mut plan);
                self.send(Event::Planned(ticket, Ok(plan)));
            }
        }
    }
}

fn consent(effects: &[Effect]) -> Option<Consent> {
    effects.iter().find_map(|effect| if let Effect::CarryOut(_, _, consent) = effect { Some(*consent) } else { None })
}

#[test]
fn a_dialog_names_its_targets_its_victims_and_the_marks_out_of_sight() {
    let mut console = Console::sample(80, 24);
    let tasks = console.live.tasks.iter().find(|(scope, _)| **scope != TaskScope::All).unwrap().1.clone();
    let effects = console.keys("1 j j space space /w-002 enter D");
    console.plan(effects, |plan| {
        plan.victims = tasks.iter().map(|task| (**task).clone()).collect();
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
    assert_eq!(consent(&console.send(Event::Paste("y\n".into()))), None);
    assert_eq!(consent(&console.keys("y")), Some(Consent::Given));
    console.shows("Disable 1 node on prod-eu: pending");
    assert!(console.keys("q").is_empty(), "quitting asks again while an action runs");

    let failure = TargetResult { target: "w-017:8041".into(), result: Err("rm refused (403)".into()) };
    console.send(Event::Settled(console.tickets, Ok(Outcome::Settled(vec![failure]))));
    console.update(Event::Tick, NOW + std::time::Duration::from_secs(600));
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

fn any_event() -> impl Strategy<Value = (u8, Key, u16, u16)> {
    let keys =
        TABLE.iter().flat_map(|spec| spec.keys.split_whitespace()).chain(["y", "y", "enter", "esc", "backspace", "é"]);
    (0..20u8, prop::sample::select(keys.map(|key| key.parse().unwrap()).collect::<Vec<Key>>()), 0..130u16, 0..40u16)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn no_input_at_any_size_panics_or_acts_unasked(events in prop::collection::vec(any_event(), 60)) {
        let mut console = Console::sample(40, 12);
        for (kind, key, x, y) in events {
            let was_asking = matches!(&console.mode, Mode::Dialog(dialog) if dialog.plan.is_some());
            let click = MouseEvent { kind: MouseEventKind::Down(MouseButton::Left), column: x, row: y, modifiers: KeyModifiers::NONE };
            let effects = console.send(match kind {
                0 => Event::Resize(Rect::new(0, 0, x, y)),
                1 => Event::Resize(Rect::new(0, 0, x % 12, y % 8)),
                2 => Event::Paste("y\r\u{1b}[日".into()),
                3 => Event::Mouse(click),
                _ => Event::Key(key),
            });
            prop_assert!(consent(&effects).is_none() || (was_asking && kind > 3 && key == "y".parse().unwrap()));
            console.plan(effects, |_| {});
            console.screen();
        }
    }
}
