//! Consent, and what comes of it.

use std::time::Duration;

use crossterm::event::KeyCode;

use super::Effect;
use crate::console::keys::Key;
use crate::console::layout;
use crate::console::state::{Console, Content, Dialog, Mode, Notice, Screen, Stay};
use crate::listing::value::Tone;
use crate::model::action::{Action, NodeChange, Outcome, Refusal, TargetResult};
use crate::model::plan::Plan;
use crate::model::prose::{self, Voice};
use crate::model::text::Text;
use crate::source::gate::Consent;

/// The deadlines that `+` and `-` step through, in seconds.
const DEADLINES: [u64; 9] = [10, 30, 60, 300, 600, 1_800, 3_600, 4 * 3_600, 24 * 3_600];

impl Console {
    pub(super) fn planned(&mut self, ticket: u64, result: Result<Box<Plan>, Refusal>) {
        match (&mut self.mode, result) {
            (Mode::Dialog(dialog), Ok(plan)) if dialog.ticket == ticket => dialog.plan = Some(plan),
            (Mode::Dialog(dialog), Err(refusal)) if dialog.ticket == ticket => {
                self.mode = Mode::Browse;
                self.refused(refusal);
            }
            _ => {}
        }
    }

    fn refused(&mut self, refusal: Refusal) {
        let Refusal::ByHand { why, steps } = refusal else { return self.tell(Tone::Bad, refusal.to_string()) };
        let text = [Voice::Warning.says(why)].into_iter().chain(steps.into_iter().map(|step| Voice::Item.says(step)));
        self.push(Screen::page(Content::Message("To do by hand".into(), text.collect())));
    }

    pub(super) fn answer(&mut self, mut dialog: Dialog, key: Key) -> Option<Effect> {
        let is_typed = dialog.typed_answer().is_some_and(|word| dialog.typed.eq_ignore_ascii_case(word));
        match (key, dialog.typed_answer()) {
            (Key::Plain(KeyCode::Esc | KeyCode::Char('n' | 'N' | 'q')), _) => {
                let done = dialog.plan.and_then(|plan| plan.done_so_far);
                self.tell(
                    Tone::Over,
                    done.map_or("Cancelled: nothing was changed.".into(), |done| format!("Stopped. {done}")),
                );
                return None;
            }
            // Keys typed ahead of the plan cannot have been an answer to it.
            _ if dialog.plan.is_none() => {}
            (Key::Plain(KeyCode::Char('y' | 'Y')), None) => return self.confirm(dialog),
            (Key::Plain(KeyCode::Enter), Some(_)) if is_typed => return self.confirm(dialog),
            (Key::Plain(KeyCode::Char(step @ ('+' | '=' | '-'))), _) => {
                if let Some(action) = with_next_deadline(&dialog, step == '-') {
                    return Some(self.propose(action, dialog.hidden));
                }
            }
            (Key::Plain(KeyCode::Backspace), Some(_)) => drop(dialog.typed.pop()),
            (Key::Plain(KeyCode::Char(letter)), Some(word)) if word.contains(letter.to_ascii_lowercase()) => {
                dialog.typed.extend((dialog.typed.len() < word.len()).then_some(letter));
            }
            _ => self.scroll(&mut dialog, key),
        }
        self.mode = Mode::Dialog(dialog);
        None
    }

    fn scroll(&self, dialog: &mut Dialog, key: Key) {
        let lines =
            prose::lay_out(&dialog.paragraphs(), layout::dialog_width(self.area).saturating_sub(4).into()).len();
        let page = usize::from(layout::dialog(self.area, lines).height.saturating_sub(4));
        if let Some(motion) = self.preferences.bindings.motion(key) {
            dialog.top = motion.apply(dialog.top, lines.saturating_sub(page), page);
        }
    }

    fn confirm(&mut self, dialog: Dialog) -> Option<Effect> {
        let plan = dialog.plan?;
        self.notices.retain(|notice| !matches!(notice.stay, Stay::Until(_)));
        let text = format!("{}: pending", plan.title(&self.cluster)).into();
        self.notices.push(Notice { tone: Tone::Waiting, text, stay: Stay::While(dialog.ticket) });
        self.view_mut().into_iter().for_each(|view| view.marks.clear());
        let consent = if plan.hazards.is_empty() { Consent::Given } else { Consent::Forced };
        Some(Effect::CarryOut(dialog.ticket, plan, consent))
    }

    pub(super) fn settled(&mut self, ticket: u64, result: Result<Outcome, Refusal>) {
        self.notices.retain(|notice| notice.stay != Stay::While(ticket));
        match result {
            Ok(Outcome::Settled(results)) => self.report(&results),
            Ok(Outcome::AskAgain(plan)) => {
                let action = plan.action.clone();
                self.queued.push_back(Dialog {
                    ticket,
                    action,
                    hidden: 0,
                    plan: Some(plan),
                    typed: String::new(),
                    top: 0,
                });
            }
            Err(refusal) => self.report_failure(format!("Failed: {refusal}").into()),
        }
    }

    fn report(&mut self, results: &[TargetResult]) {
        let line = |done: &TargetResult| format!("{}: {}", done.target, done.result.as_ref().unwrap_or_else(|why| why));
        let failures: Vec<_> = results.iter().filter(|done| done.result.is_err()).collect();
        match (results, failures.first()) {
            ([only], None) => self.tell(Tone::Good, format!("Done. {}", line(only))),
            (_, None) => self.tell(Tone::Good, format!("Done, for all {}.", results.len())),
            ([only], Some(_)) => self.report_failure(format!("Failed. {}", line(only)).into()),
            (_, Some(first)) => {
                let words =
                    format!("Failed for {} of {}; :actions lists each. {}", failures.len(), results.len(), line(first));
                self.report_failure(words.into());
            }
        }
    }

    fn report_failure(&mut self, text: Text) {
        self.notices.push(Notice { tone: Tone::Bad, text, stay: Stay::Dismissed });
    }
}

fn with_next_deadline(dialog: &Dialog, sooner: bool) -> Option<Action> {
    let Action::Node { nodes, change: NodeChange::Drain { deadline }, reason } = &dialog.action else { return None };
    // Planning afresh would lose the note of what has been done already.
    dialog.plan.as_ref().filter(|plan| plan.done_so_far.is_none())?;
    let mut steps = DEADLINES.into_iter().map(Duration::from_secs);
    let deadline = if sooner { steps.rfind(|step| step < deadline) } else { steps.find(|step| step > deadline) }?;
    Some(Action::Node { nodes: nodes.clone(), change: NodeChange::Drain { deadline }, reason: reason.clone() })
}
