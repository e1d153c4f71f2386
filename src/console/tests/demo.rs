//! Tests of the demo as a viewer uses it: each key goes through the gate to the simulated scheduler.

use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::console::state::InputMode;
use crate::model::app::{App, AppState};
use crate::model::simulation::{Control, DEMO_SCENARIO};
use crate::session::{Session, Subscription};
use crate::settings::Settings;
use crate::source::embedded::Simulated;
use crate::source::embedded::hub::FrameRetention;

/// A console on the demo, whose effects are carried out as the runtime does.
struct DemoHarness {
    console: Console,
    session: Session,
    subscription: Subscription,
}

impl DemoHarness {
    async fn open() -> Self {
        let source = Arc::new(Simulated::open(Some(DEMO_SCENARIO)).unwrap().start(FrameRetention::UntilRead));
        let session = Session::new(source, Access::ReadWrite, None, &Settings::default());
        let console = Console::loading(120, 36);
        let mut demo = Self { subscription: session.subscribe(console.interests()), session, console };
        demo.see("billing-close (frank) has waited 14 min").await;
        demo
    }

    async fn perform(&mut self, mut effects: Vec<ConsoleEffect>) {
        let gate = &self.session.gate;
        while let Some(effect) = effects.pop() {
            let event = match effect {
                ConsoleEffect::Plan(id, action) => {
                    ConsoleEvent::PlanReady(id, gate.propose(&action).await.map(Box::new))
                }
                ConsoleEffect::CarryOut(id, plan, consent) => {
                    ConsoleEvent::ActionFinished(id, gate.carry_out(*plan, consent).await)
                }
                ConsoleEffect::Control(control) => ConsoleEvent::Notice(Ok(gate.control(control).await.unwrap())),
                _ => continue,
            };
            effects.extend(self.console.send(event));
        }
    }

    async fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.split(' ') {
            let effects = self.console.keys(key);
            self.perform(effects).await;
        }
        self
    }

    async fn until(&mut self, holds: impl Fn(&Console) -> bool) {
        let wait = async {
            while !holds(&self.console) {
                let effects = self.console.feed(self.subscription.deltas.recv().await.unwrap());
                self.perform(effects).await;
            }
        };
        assert!(tokio::time::timeout(Duration::from_secs(60), wait).await.is_ok(), "{}", self.console.screen());
    }

    async fn see(&mut self, text: &str) -> &mut Self {
        self.until(|console| console.screen().contains(text)).await;
        self
    }

    /// Waits until the job that was stuck has workers.
    async fn see_the_wait_end(&mut self) {
        self.session.gate.control(Control::Speed(8.0)).await.unwrap();
        self.until(|console| app(console, "billing-close").running_tasks > Some(10)).await;
        assert!(self.console.clock().now < crate::model::time::Time(50 * 60_000), "it would have started anyway");
    }
}

fn app<'a>(console: &'a Console, name: &str) -> &'a App {
    console.live.apps.iter().find(|app| app.name.raw() == name).unwrap()
}

#[tokio::test]
async fn each_fix_on_the_why_page_ends_the_wait() {
    for (key, title) in [
        ("f1", "Kill pyspark-shell (bob)"),
        ("K", "Kill pyspark-shell (bob)"),
        ("f2", "Resize root.adhoc"),
        ("j j enter", "Resize root.adhoc"),
    ] {
        let mut demo = DemoHarness::open().await;
        demo.press("w").await.see("305 GiB held + 4 GiB asked · 307 GiB allowed").await;
        demo.press(key).await.see(title).await.press("y").await.see("Done.").await;
        demo.see_the_wait_end().await;
    }
}

#[tokio::test]
async fn apps_move_and_change_priority_and_queues_stop_start_and_resize() {
    let mut demo = DemoHarness::open().await;
    demo.press("a :priority space 9 enter y").await.see("priority 9").await;
    demo.press(":priority space 11 enter").await.see("caps priorities at 10").await;
    demo.press("3 /etl enter S y").await.see("draining").await;
    demo.press("a M etl enter").await.see("root.etl is stopped; start it first").await;
    demo.press("3 /etl enter T y").await.see("Done. root.etl: running").await;
    demo.press("Z 50 enter").await.see("would add up to 90, not 100").await;
    demo.press("Z 55 space research=25 enter")
        .await
        .see("The guarantee of root.etl goes from 461 GiB to 422 GiB.")
        .await;
    demo.press("y").await.see("of 422 GiB").await;
    demo.press("a M etl enter y").await.see("Done. billing-close (frank): in root.etl").await;
    demo.see_the_wait_end().await;
}

#[tokio::test]
async fn a_node_fails_only_after_a_question() {
    let mut demo = DemoHarness::open().await;
    assert!(demo.console.keys("F enter esc").is_empty());
    demo.press("F").await.see("Make w01 fail?").await.press("y").await.see("1 lost").await;
}

#[tokio::test]
async fn the_tour_fixes_the_incident_and_drains_a_node() {
    let mut demo = DemoHarness::open().await;
    demo.press("n").await;
    for words in ["tour 1/8", "Held by", "Kill pyspark-shell (bob)", "tour 4/8", "Drain w01 in 30s", "drains 0:"] {
        demo.see(words).await.see("billing-close").await;
        let effects = demo.console.update(ConsoleEvent::Tick, demo.console.wall.now + Duration::from_secs(9));
        demo.perform(effects).await;
    }
    assert_eq!(app(&demo.console, "pyspark-shell").state, AppState::Killed);
}

#[tokio::test]
async fn the_tour_confirms_a_drain_that_asks_again_whatever_event_brings_it() {
    let mut demo = DemoHarness::open().await;
    demo.press("1").await;
    demo.press("D").await;
    demo.see("y confirm").await;
    let InputMode::Dialog(dialog) = std::mem::replace(&mut demo.console.mode, InputMode::Browse) else { panic!() };
    demo.console.queued_dialogs.push_back(dialog);
    demo.console.tour = Some(Default::default());
    let effects = demo.console.update(ConsoleEvent::Notice(Ok("no news".into())), demo.console.wall.now);
    assert!(matches!(demo.console.mode, InputMode::Browse));
    demo.perform(effects).await;
    demo.see("drains ").await;
}

#[tokio::test]
async fn any_key_leaves_the_tour_and_confirms_nothing() {
    let mut demo = DemoHarness::open().await;
    demo.console.tour = Some(Default::default());
    demo.console.tour.as_mut().unwrap().advance(NOW);
    for _ in 0..2 {
        let effects = demo.console.update(ConsoleEvent::Tick, demo.console.wall.now + Duration::from_secs(9));
        demo.perform(effects).await;
    }
    demo.see("y confirm").await;
    assert!(demo.console.keys("y").is_empty());
    assert!(demo.console.tour.is_none() && matches!(demo.console.mode, InputMode::Browse));

    let mut real = Console::sample(120, 36);
    assert!(real.keys("n").is_empty() && real.tour.is_none());
}

#[tokio::test]
async fn the_charts_are_full_from_the_first_screen() {
    let demo = DemoHarness::open().await;
    let screen = demo.console.screen();
    for words in ["Memory held, by queue  last 10 min", "768 GiB┤", "00:35", "■ adhoc  ■ research  ■ etl"] {
        demo.console.shows(words);
    }
    assert!(screen.contains(&"█".repeat(38)), "{screen}");
}

#[tokio::test]
async fn a_key_meant_for_an_app_that_has_left_the_why_page_acts_on_no_other() {
    let mut demo = DemoHarness::open().await;
    demo.press("w").await.see("Held by").await.press("K").await.see("Kill pyspark-shell").await.press("y").await;
    demo.until(|console| !app(console, "pyspark-shell").state.is_live()).await;
    assert!(demo.console.keys("K").is_empty());
    demo.console.shows("put the cursor on a row first");
}

#[tokio::test]
async fn the_tour_drains_no_node_that_the_user_has_marked() {
    let mut demo = DemoHarness::open().await;
    demo.press("j j space space 1 j j space space n").await;
    for words in ["tour 1/8", "Held by", "Kill pyspark-shell (bob)", "tour 4/8"] {
        demo.see(words).await;
        let effects = demo.console.update(ConsoleEvent::Tick, demo.console.wall.now + Duration::from_secs(9));
        demo.perform(effects).await;
    }
    demo.see("Drain w01 in 30s").await;
}
