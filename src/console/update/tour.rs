//! Plays the guided tour, and ends it at any key.

use super::ConsoleEffect;
use crate::console::state::{Console, InputMode, TimeView};
use crate::console::tour::TourMove;
use crate::listing::value::Tone;
use crate::model::action::Access;
use crate::model::alert::{AlertName, Rule};
use crate::model::simulation::{Control, DEMO_SCENARIO, SimulationRunState};

impl Console {
    /// Whether the tour may run. It confirms actions by itself, so it needs the demo's own cluster in this process.
    pub fn can_tour(&self) -> bool {
        let simulation = self.live.simulation.as_ref();
        self.access == Access::ReadWrite
            && simulation
                .is_some_and(|simulation| simulation.is_in_this_process() && simulation.scenario.raw() == DEMO_SCENARIO)
    }

    /// Whether the simulation runs at its normal speed, and an idle app is holding others up in it.
    fn has_incident(&self) -> bool {
        let is_playing =
            self.live.simulation.as_ref().is_some_and(|simulation| {
                simulation.run_state == SimulationRunState::Running && simulation.speed == 1.0
            });
        is_playing && self.live.alerts.iter().any(|alert| alert.name == AlertName::BuiltIn(Rule::IdleHolder))
    }

    /// Confirms a drain that asks again because more tasks have started on its node. The tour has agreed to it already.
    pub(super) fn confirm_again_in_tour(&mut self) -> Option<ConsoleEffect> {
        let is_touring = self.tour.is_some() && self.can_tour();
        let dialog = self.queued_dialogs.pop_front_if(|_| is_touring)?;
        self.confirm(dialog)
    }

    /// Makes the moves of the tour's next step, if that is due.
    pub(super) fn advance_tour(&mut self) -> Vec<ConsoleEffect> {
        let now = self.wall.now;
        let can_tour = self.can_tour();
        let Some(tour) = self.tour.as_mut().filter(|tour| can_tour && tour.is_due(now)) else { return Vec::new() };
        let Some(moves) = tour.advance(now) else {
            self.tour = None;
            return Vec::new();
        };
        let mut effects = Vec::new();
        for step in moves {
            effects.extend(match (*step, std::mem::replace(&mut self.mode, InputMode::Browse)) {
                (TourMove::Restart, _) => self.restart_tour(),
                (TourMove::Run(command, arguments), _) => self.run(command, arguments),
                (TourMove::Confirm, InputMode::Dialog(dialog)) => self.confirm(dialog),
                (TourMove::Confirm, _) => None,
            });
            // The next move may need the rows of the view that this one has opened.
            effects.extend(self.refresh_visible());
        }
        effects
    }

    /// Goes to a fresh overview, and starts the scenario again unless its incident is there.
    fn restart_tour(&mut self) -> Option<ConsoleEffect> {
        // The tour confirms its own actions, so no mark or filter of the user's may choose their targets.
        self.panes = self.preferences.panes();
        self.stack.clear();
        (!self.has_incident()).then(|| ConsoleEffect::Control(Control::SwitchScenario(DEMO_SCENARIO.into())))
    }

    /// Ends the tour, and leaves no dialog of its own open for the user's next key to confirm.
    pub(super) fn leave_tour(&mut self) {
        self.tour = None;
        self.mode = InputMode::Browse;
        self.set_time_view(TimeView::Now);
        self.notify(Tone::Over, "You have left the tour.");
    }
}
