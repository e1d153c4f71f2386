//! Tests that figures on one screen agree, and that rows and panes stay where they are.

use std::sync::Arc;

use super::*;
use crate::console::look::theme::ThemeRole;
use crate::model::app::{App, AppState};
use crate::model::cluster::Totals;
use crate::model::node::{Node, Reservation};
use crate::model::queue::Queue;
use crate::model::resources::Resources;
use crate::model::table::Reading;

fn gib(amount: i64) -> Option<Resources> {
    Some(Resources::new(amount * 1024, 1))
}

fn names(console: &Console) -> Vec<String> {
    console.view().unwrap().rows().iter().map(|row| row.subject().unwrap().name().to_string()).collect()
}

#[test]
fn the_header_and_the_root_queue_agree_whatever_is_reserved_and_whenever_the_totals_were_read() {
    let mut console = Console::sample(200, 50);
    let root = Queue {
        path: "root".into(),
        used: gib(732),
        reserved: gib(78),
        guaranteed: gib(736),
        max: gib(736),
        ..Queue::default()
    };
    let totals = Totals { used: gib(700), size: gib(736), pending_tasks: Some(7), ..Totals::default() };
    console.feed([Delta::Queues(Change::upsert([root], fresh())), Delta::Totals(Reading::new(totals, fresh()))]);
    console.shows("654 of 736 GiB held, 78 GiB reserved");
    assert_eq!(console.screen().matches("654 of 736 GiB").count(), 2, "{}", console.screen());
    console.shows("+ 4,301 waiting");
    console.shows("Pending  4,301 containers");
}

#[test]
fn a_reservation_moves_no_node_and_a_full_node_has_no_warning_colour() {
    let mut console = Console::sample(120, 36);
    console.keys("1");
    let before = names(&console);
    let reservation = Some(Reservation { app: "a".into(), size: Some(Resources::new(1024, 1)), since: NOW });
    console.feed([Delta::Nodes(Change::upsert([Node { reservation, ..test_data::node(9, 64) }], fresh()))]);
    assert_eq!(names(&console), before);

    let mut buffer = Buffer::empty(console.area);
    draw::draw(&console, &mut buffer);
    console.shows("64 of 64 GiB");
    let warning = console.look().style(ThemeRole::GaugeHigh).fg;
    assert!(buffer.content.iter().all(|cell| Some(cell.fg) != warning));
}

#[test]
fn apps_change_places_only_when_their_sizes_have_really_changed() {
    let mut console = Console::loading(120, 36);
    let sized = |sizes: [i64; 2]| {
        let app = |(id, size): (&str, i64)| App {
            id: id.into(),
            state: AppState::Running,
            used: gib(size),
            ..App::default()
        };
        [Delta::Apps(Change::upsert(["a", "b"].into_iter().zip(sizes).map(app), fresh()))]
    };
    console.keys("a");
    for (sizes, order) in [([10, 9], ["a", "b"]), ([9, 11], ["a", "b"]), ([8, 12], ["a", "b"]), ([8, 30], ["b", "a"])] {
        console.feed(sized(sizes));
        assert_eq!(names(&console), order, "{sizes:?}");
    }
}

#[test]
fn a_pane_does_not_shrink_the_moment_that_its_rows_go() {
    let mut console = Console::sample(120, 36);
    let areas = |console: &Console| {
        crate::console::layout::overview::arrange(console, crate::console::layout::regions(console).body).panes
    };
    let before = areas(&console);
    let served = |app: &Arc<App>| App { asks: Some(Vec::new()), ..App::clone(app) };
    console.feed([Delta::Apps(Change::upsert(console.live.apps.iter().map(served), fresh()))]);
    assert_eq!(areas(&console), before);
    console.update(ConsoleEvent::Tick, NOW + std::time::Duration::from_secs(60));
    assert!(areas(&console)[1].height < before[1].height);
}

#[test]
fn eighty_columns_keep_who_how_much_and_why() {
    let mut console = Console::sample(80, 24);
    assert!(
        console.screen().lines().any(|line| line.trim_end_matches([' ', '│']).ends_with("AM limit")),
        "{}",
        console.screen()
    );
    console.keys("a");
    let screen = console.screen();
    assert!(
        screen.lines().any(|line| ["repair", "alice", "0 MiB", "AM limit"].iter().all(|word| line.contains(word))),
        "{screen}"
    );
}
