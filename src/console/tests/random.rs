//! Random keys, commands, pastes, clicks and resizes, with a source that answers as it pleases.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::sample::select;

use super::rewind::Rig;
use super::*;
use crate::console::command::TABLE;
use crate::console::state::Mode;
use crate::model::action::{Outcome, Refusal};
use crate::model::log::Log;
use crate::model::plan::Plan;
use crate::model::table::Reading;

#[derive(Clone, Debug)]
enum Input {
    Key(Key),
    /// Typed after `:`.
    Command(&'static str, &'static str),
    Paste(String),
    Resize(u16, u16),
    Mouse(MouseEventKind, u16, u16),
    /// A second passes, and the cluster says one of several things.
    News(u8),
}

fn any_input() -> impl Strategy<Value = Input> {
    let keys = |names: Vec<&str>| select(names.iter().map(|name| name.parse().unwrap()).collect::<Vec<Key>>());
    let arguments =
        vec!["", "0", "-1s", "+5s", "9999999999y", "03:19", "1e308", "nan", "etl", "(", "mem>", "日本", "8GiB 4"];
    let mouse = vec![MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollUp, MouseEventKind::ScrollDown];
    prop_oneof![
        12 => keys(TABLE.iter().flat_map(|spec| spec.keys.split_whitespace()).collect()).prop_map(Input::Key),
        8 => keys(vec!["y", "y", "enter", "enter", "esc", "backspace", "é", "$", "D", "X", "l", "tab"]).prop_map(Input::Key),
        3 => (select(TABLE.iter().map(|spec| spec.name).collect::<Vec<_>>()), select(arguments))
            .prop_map(|(name, argument)| Input::Command(name, argument)),
        2 => "(y|yes|force|:kill|\r|\u{1b}\\[|日|\u{301}|\u{202e}|.){0,12}".prop_map(Input::Paste),
        1 => (0..130u16, 0..40u16).prop_map(|(width, height)| Input::Resize(width, height)),
        1 => (0..12u16, 0..8u16).prop_map(|(width, height)| Input::Resize(width, height)),
        1 => (select(mouse), 0..130u16, 0..40u16).prop_map(|(kind, x, y)| Input::Mouse(kind, x, y)),
        2 => (0..8u8).prop_map(Input::News),
    ]
}

fn events(input: Input, console: &Console) -> Vec<Event> {
    let log = Log { tail: b"one\n\x1b[2J\xff two\n".to_vec(), length: 14, files: vec!["out".into()], ..Log::default() };
    let logs = console.interests().into_iter().filter_map(|interest| match interest {
        crate::model::interest::Interest::Log(request) => Some(Delta::Log(request, Reading::new(log.clone(), fresh()))),
        _ => None,
    });
    vec![match input {
        Input::Key(key) => Event::Key(key),
        Input::Command(name, argument) => {
            let typed = format!(":{name} {argument}");
            return typed.chars().map(KeyCode::Char).chain([KeyCode::Enter]).map(Key::Plain).map(Event::Key).collect();
        }
        Input::Paste(text) => Event::Paste(text),
        Input::Resize(width, height) => Event::Resize(Rect::new(0, 0, width, height)),
        Input::Mouse(kind, column, row) => {
            Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })
        }
        Input::News(0) => Event::Deltas([Delta::Reset].into_iter().chain(sample::deltas()).collect()),
        Input::News(1) => Event::Deltas(vec![Delta::Nodes(console.live.nodes.diff([], fresh()))]),
        Input::News(2 | 3) => Event::Deltas(sample::deltas()),
        Input::News(4 | 5) => Event::Deltas(logs.collect()),
        Input::News(_) => Event::Tick,
    }]
}

/// The ticket of the dialog on screen, if `event` is the very answer that it asks for.
fn confirms(console: &Console, event: &Event) -> Option<u64> {
    let (Mode::Dialog(dialog), Event::Key(Key::Plain(key))) = (&console.mode, event) else { return None };
    let is_answer = match dialog.typed_answer() {
        None => matches!(key, KeyCode::Char('y' | 'Y')),
        Some(word) => *key == KeyCode::Enter && dialog.typed.eq_ignore_ascii_case(word),
    };
    (is_answer && dialog.plan.is_some()).then_some(dialog.ticket)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 24, ..ProptestConfig::default() })]

    #[test]
    fn no_input_at_any_size_panics_or_acts_unasked(inputs in prop::collection::vec((any_input(), 0..6u8), 100)) {
        let mut rig = Rig::with_an_incident(60, 16);
        for (input, whim) in inputs {
            for event in events(input, &rig.console) {
                let confirmed = confirms(&rig.console, &event);
                let was_past = rig.console.past().is_some();
                let is_paste = matches!(event, Event::Paste(_));
                for effect in rig.send(event) {
                    prop_assert!(!is_paste);
                    let reply = match effect {
                        Effect::CarryOut(ticket, plan, _) => {
                            prop_assert!(confirmed == Some(ticket) && !was_past);
                            Event::Settled(ticket, Ok(if whim == 0 { Outcome::AskAgain(plan) } else { Outcome::Settled(Vec::new()) }))
                        }
                        Effect::Plan(ticket, action) => {
                            prop_assert!(!was_past);
                            let mut plan = Plan::new(action);
                            plan.hazards.extend((whim == 1).then(|| "too much".into()));
                            Event::Planned(ticket, if whim == 2 { Err(Refusal::ReadOnly) } else { Ok(Box::new(plan)) })
                        }
                        _ => continue,
                    };
                    rig.send(reply);
                }
            }
            rig.console.screen();
        }
    }
}
