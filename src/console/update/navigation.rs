//! Going from screen to screen.

use super::Handled;
use crate::console::command::Go;
use crate::console::logview::{LogView, TAIL_BYTES};
use crate::console::state::{Console, Content, Departure, Farewell, PANES, Question, Screen, Stay};
use crate::console::view::{Build, TableView};
use crate::listing::column::{self, RowId};
use crate::listing::topics::apps::AppScope;
use crate::listing::topics::{Topic, TopicKind};
use crate::listing::{Direction, Sort};
use crate::model::alert::Rule;
use crate::model::event::Subject;
use crate::model::log::LogRequest;
use crate::model::task::TaskScope;

/// How many screens deep one can drill, and how many views the history holds.
const DEEPEST: usize = 20;

impl Console {
    pub(super) fn go(&mut self, place: Go, filter: &str) -> Handled {
        match place {
            Go::Overview => self.visit(Vec::new()),
            Go::View(kind) => self.visit_view(kind, filter)?,
            Go::Map => {
                let mut view = self.preferences.view(Topic::Nodes(None));
                view.set_sort(Some(Sort {
                    column: column::find(&view.kind().columns(), "rack")?,
                    direction: Direction::Ascending,
                }));
                view.set_filter(filter)?;
                self.visit(vec![Screen::Map(view)]);
            }
            Go::Expand if self.stack.is_empty() => self.visit_view(PANES[self.focus], "")?,
            Go::Expand => self.visit(Vec::new()),
            Go::Open => self.open()?,
            Go::Back => self.back(),
            Go::Leave if self.stack.is_empty() => return Ok(self.depart(Departure::Quit(Farewell::Clean))),
            Go::Leave => drop(self.stack.pop()),
            Go::Last => {
                let last = self.earlier.pop().ok_or("no view came before this one")?;
                self.visit(last);
            }
            Go::Earlier => {
                let stack = self.earlier.pop().ok_or("no view came before this one")?;
                self.later.push(parked(std::mem::replace(&mut self.stack, stack)));
            }
            Go::Later => {
                let stack = self.later.pop().ok_or("no view came after this one")?;
                self.earlier.push(parked(std::mem::replace(&mut self.stack, stack)));
            }
            Go::Details => {
                let view = self.view().ok_or("put the cursor on a row first")?;
                self.push(Screen::page(Content::Details(
                    view.kind(),
                    view.row().ok_or("there is no row here")?.clone(),
                )));
            }
            Go::Why => self.push(Screen::page(Content::Why(self.question()))),
            Go::Logs => self.push(Screen::Log(LogView::new(self.log_request()?))),
            Go::Help => match self.stack.last() {
                Some(Screen::Page(page)) if matches!(page.content, Content::Help) => drop(self.stack.pop()),
                _ => self.push(Screen::page(Content::Help)),
            },
        }
        Ok(None)
    }

    pub(super) fn push(&mut self, screen: Screen) {
        if self.stack.len() == DEEPEST {
            self.stack.remove(0);
        }
        self.stack.push(screen);
    }

    fn visit(&mut self, stack: Vec<Screen>) {
        if self.earlier.len() == DEEPEST {
            self.earlier.remove(0);
        }
        self.earlier.push(parked(std::mem::replace(&mut self.stack, stack)));
        self.later.clear();
    }

    /// A pane opens with its cursor, filter and marks.
    fn visit_view(&mut self, kind: TopicKind, filter: &str) -> Handled<()> {
        let pane = self.panes.iter().find(|pane| pane.kind() == kind).cloned();
        let mut view = pane.unwrap_or_else(|| self.preferences.view(kind.whole()));
        view.build = Build::Due;
        if !filter.is_empty() {
            view.set_filter(filter)?;
        }
        self.visit(vec![Screen::Table(view)]);
        Ok(())
    }

    /// Esc undoes one thing at a time, the most passing first.
    fn back(&mut self) {
        let has_failure = self.notices.iter().any(|notice| notice.stay == Stay::Dismissed);
        self.notices.retain(|notice| matches!(notice.stay, Stay::While(_)));
        match self.view_mut() {
            _ if has_failure => {}
            Some(view) if !view.filter_text.is_empty() => drop(view.set_filter("")),
            _ => drop(self.stack.pop()),
        }
    }

    fn open(&mut self) -> Handled<()> {
        let Some(view) = self.view() else { return Ok(()) };
        if self.stack.is_empty() && (view.kind() == TopicKind::Load || view.row().is_none()) {
            return self.visit_view(view.kind(), "");
        }
        let row = view.row().ok_or("there is no row here")?;
        let topic = match (row.id(), row.subject()) {
            (RowId::Pending(group), _) => Topic::Apps(AppScope::Pending(group)),
            (RowId::Alert(Rule::PreemptionStorm, _), _) => Topic::Preemptions,
            (RowId::Alert(Rule::SchedulerLoad, _), _) => Topic::Load,
            (RowId::Alert(Rule::Failover, _), _) => TopicKind::Events.whole(),
            (RowId::Alert(_, Subject::Cluster), _) => Topic::Nodes(None),
            (RowId::Subject(Subject::Node(node)), _) => Topic::Tasks(TaskScope::Node(node)),
            (_, Some(Subject::Node(node))) => Topic::Nodes(Some(node)),
            (_, Some(Subject::Queue(key))) => Topic::Apps(AppScope::Queue(key.path)),
            (_, Some(Subject::User(name))) => Topic::Apps(AppScope::User(name)),
            (_, Some(Subject::App(app))) => Topic::Tasks(TaskScope::App(app)),
            (_, Some(Subject::Task(task))) => {
                let node = self.snapshot().task(&task).and_then(|task| task.node.clone());
                Topic::Nodes(Some(node.ok_or("this task is on no node; w says why it waits")?))
            }
            (_, Some(Subject::Cluster) | None) => return self.go(Go::Details, "").map(drop),
        };
        self.push(Screen::Table(self.preferences.view(topic)));
        Ok(())
    }

    fn question(&self) -> Question {
        let row = self.view().and_then(TableView::row);
        match (row.map(|row| row.id()), row.and_then(|row| row.subject())) {
            (Some(RowId::Pending(group)), _) => Question::Apps(AppScope::Pending(group)),
            (_, Some(Subject::App(app))) => Question::App(app),
            (_, Some(Subject::Task(task))) => Question::Task(task),
            (_, Some(Subject::Queue(key))) => Question::Apps(AppScope::Queue(key.path)),
            (_, Some(Subject::User(name))) => Question::Apps(AppScope::User(name)),
            _ => Question::Apps(AppScope::All),
        }
    }

    fn log_request(&self) -> Handled<LogRequest> {
        let Some(Subject::Task(task)) = self.view().and_then(TableView::subject) else {
            return Err("logs belong to tasks: open an app or a node first".into());
        };
        let node = self.snapshot().task(&task).and_then(|task| task.node.clone());
        Ok(LogRequest { task, node, file: None, bytes: TAIL_BYTES })
    }
}

/// Screens in the history keep their place, but not their rows.
fn parked(mut stack: Vec<Screen>) -> Vec<Screen> {
    for view in stack.iter_mut().filter_map(Screen::view_mut) {
        view.listing = None;
        view.build = Build::Due;
    }
    stack
}
