//! A property test with random keys, commands, pastes, clicks and resizes, and random replies from the source.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::sample::select;

use super::rewind::RewindHarness;
use super::*;
use crate::console::command::TABLE;
use crate::console::state::InputMode;
use crate::model::action::{Outcome, Refusal};
use crate::model::log::Log;
use crate::model::plan::Plan;
use crate::model::table::Reading;

/// One step of a random session.
#[derive(Clone, Debug)]
enum RandomInput {
    Key(Keystroke),
    /// A command's name and its argument, typed after `:`.
    Command(&'static str, &'static str),
    Paste(String),
    Resize(u16, u16),
    Mouse(MouseEventKind, u16, u16),
    /// A tick, or one of several updates from the cluster, chosen by the number.
    Update(u8),
}

fn any_input() -> impl Strategy<Value = RandomInput> {
    let keys = |names: Vec<&str>| select(names.iter().map(|name| name.parse().unwrap()).collect::<Vec<Keystroke>>());
    let arguments =
        vec!["", "0", "-1s", "+5s", "9999999999y", "03:19", "1e308", "nan", "etl", "(", "mem>", "日本", "8GiB 4"];
    let mouse = vec![MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollUp, MouseEventKind::ScrollDown];
    prop_oneof![
        12 => keys(TABLE.iter().flat_map(|spec| spec.keys.split_whitespace()).collect()).prop_map(RandomInput::Key),
        8 => keys(vec!["y", "y", "enter", "enter", "esc", "backspace", "é", "$", "D", "X", "l", "tab"])
            .prop_map(RandomInput::Key),
        3 => (select(TABLE.iter().map(|spec| spec.name).collect::<Vec<_>>()), select(arguments))
            .prop_map(|(name, argument)| RandomInput::Command(name, argument)),
        2 => "(y|yes|force|:kill|\r|\u{1b}\\[|日|\u{301}|\u{202e}|.){0,12}".prop_map(RandomInput::Paste),
        1 => (0..130u16, 0..40u16).prop_map(|(width, height)| RandomInput::Resize(width, height)),
        1 => (0..12u16, 0..8u16).prop_map(|(width, height)| RandomInput::Resize(width, height)),
        1 => (select(mouse), 0..130u16, 0..40u16).prop_map(|(kind, x, y)| RandomInput::Mouse(kind, x, y)),
        2 => (0..8u8).prop_map(RandomInput::Update),
    ]
}

fn events(input: RandomInput, console: &Console) -> Vec<ConsoleEvent> {
    let log = Log { tail: b"one\n\x1b[2J\xff two\n".to_vec(), length: 14, files: vec!["out".into()], ..Log::default() };
    let logs = console.interests().into_iter().filter_map(|interest| match interest {
        crate::model::interest::Interest::Log(request) => Some(Delta::Log(request, Reading::new(log.clone(), fresh()))),
        _ => None,
    });
    vec![match input {
        RandomInput::Key(key) => ConsoleEvent::Key(key),
        RandomInput::Command(name, argument) => {
            let typed = format!(":{name} {argument}");
            return typed
                .chars()
                .map(KeyCode::Char)
                .chain([KeyCode::Enter])
                .map(Keystroke::Plain)
                .map(ConsoleEvent::Key)
                .collect();
        }
        RandomInput::Paste(text) => ConsoleEvent::Paste(text),
        RandomInput::Resize(width, height) => ConsoleEvent::Resize(Rect::new(0, 0, width, height)),
        RandomInput::Mouse(kind, column, row) => {
            ConsoleEvent::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
        }
        RandomInput::Update(0) => ConsoleEvent::Deltas([Delta::Reset].into_iter().chain(test_data::deltas()).collect()),
        RandomInput::Update(1) => ConsoleEvent::Deltas(vec![Delta::Nodes(console.live.nodes.diff([], fresh()))]),
        RandomInput::Update(2 | 3) => ConsoleEvent::Deltas(test_data::deltas()),
        RandomInput::Update(4 | 5) => ConsoleEvent::Deltas(logs.collect()),
        RandomInput::Update(_) => ConsoleEvent::Tick,
    }]
}

/// The request id of the dialog on the screen, if `event` is exactly the confirmation that the dialog asks for.
fn confirms(console: &Console, event: &ConsoleEvent) -> Option<u64> {
    let InputMode::Dialog(dialog) = &console.mode else { return None };
    let ConsoleEvent::Key(Keystroke::Plain(key)) = event else {
        return None;
    };
    let is_answer = match dialog.confirmation_word() {
        None => matches!(key, KeyCode::Char('y' | 'Y')),
        Some(word) => *key == KeyCode::Enter && dialog.typed.eq_ignore_ascii_case(word),
    };
    (is_answer && dialog.plan.is_some()).then_some(dialog.request_id)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        cases: 24,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_input_at_any_size_panics_or_acts_unasked(inputs in prop::collection::vec((any_input(), 0..6u8), 100)) {
        let mut harness = RewindHarness::with_an_incident(60, 16);
        for (input, reply_kind) in inputs {
            for event in events(input, &harness.console) {
                let confirmed = confirms(&harness.console, &event);
                let was_past = harness.console.past().is_some();
                let is_paste = matches!(event, ConsoleEvent::Paste(_));
                for effect in harness.send(event) {
                    prop_assert!(!is_paste);
                    let reply = match effect {
                        ConsoleEffect::CarryOut(request_id, plan, _) => {
                            prop_assert!(confirmed == Some(request_id) && !was_past);
                            let outcome = match reply_kind {
                                0 => Outcome::AskAgain(plan),
                                _ => Outcome::Settled(Vec::new()),
                            };
                            ConsoleEvent::ActionFinished(request_id, Ok(outcome))
                        }
                        ConsoleEffect::Plan(request_id, action) => {
                            prop_assert!(!was_past);
                            let mut plan = Plan::new(action);
                            plan.hazards.extend((reply_kind == 1).then(|| "too much".into()));
                            let result = if reply_kind == 2 { Err(Refusal::ReadOnly) } else { Ok(Box::new(plan)) };
                            ConsoleEvent::PlanReady(request_id, result)
                        }
                        _ => continue,
                    };
                    harness.send(reply);
                }
            }
            harness.console.screen();
        }
    }
}
