//! Works out which data the console needs for what is on the screen.

use crate::console::layout;
use crate::console::state::{Console, PageContent, Screen, TextPage, WhyQuestion};
use crate::console::table_view::TableView;
use crate::diagnose::activity::{self, MOST_ASKED_FOR_A_FILTER};
use crate::diagnose::failure::shared_causes;
use crate::diagnose::why;
use crate::listing::topics::TopicKind;
use crate::listing::topics::apps::AppScope;
use crate::model::app::AppId;
use crate::model::app_history::ENDED_APPS_LISTED_FOR;
use crate::model::event::Subject;
use crate::model::failure::FailureScope;
use crate::model::interest::{Interest, Interests};
use crate::model::table::Status;
use crate::model::task::TaskScope;

/// All tasks are watched for the rewind buffer only while the cluster has at most this many.
const MAX_RECORDED_TASKS: i64 = 1_000;
/// How many of the latest failures have their logs read, for the overview or for a page that explains several apps.
const MOST_FAILURES_EXAMINED: usize = 3;

impl Console {
    /// The data that the source should keep fresh: that of the overview, of this screen and of the screen behind it.
    pub fn interests(&self) -> Interests {
        // The user can rewind only to data that was being watched. So actions are always watched, and so are all tasks
        // while that costs the source little.
        let is_pushed = matches!(self.live.totals.status, Status::Fresh { good_until: None, .. });
        let tasks = self.live.totals.get().and_then(|totals| totals.running_tasks?.checked_add(totals.pending_tasks?));
        let are_few = is_pushed && tasks.is_some_and(|tasks| tasks <= MAX_RECORDED_TASKS);
        let for_rewind = are_few.then_some(Interest::Tasks(TaskScope::All)).into_iter().chain([Interest::Actions]);
        let for_screens = self.stack.iter().rev().take(2).flat_map(|screen| self.interests_of(screen));
        Interest::overview()
            .into_iter()
            .chain(for_rewind)
            .chain(self.latest_failures(&AppScope::All))
            .chain(for_screens)
            .collect()
    }

    fn interests_of(&self, screen: &Screen) -> Vec<Interest> {
        match screen {
            Screen::Table(view) | Screen::Map(view) => {
                let own = [view.query.topic.interest()].into_iter().chain(view.query.past_interests());
                let for_app_page =
                    view.app().into_iter().flat_map(|app| self.interests_for(&WhyQuestion::App(app.clone())));
                own.chain(self.activities_in(view)).chain(for_app_page).collect()
            }
            Screen::Log(view) => vec![Interest::Log(view.request.clone())],
            Screen::Page(TextPage { content: PageContent::Why(question), cursor, .. }) => {
                let for_fixes = cursor.iter().flat_map(|cursor| self.task_lists_for(&cursor.explained));
                self.interests_for(question).into_iter().chain(for_fixes).collect()
            }
            Screen::Page(_) => Vec::new(),
        }
    }

    /// The interests in the activity of the apps on the screen, and of those that the filter cannot judge without it.
    fn activities_in(&self, view: &TableView) -> Vec<Interest> {
        if view.kind() != TopicKind::Apps {
            return Vec::new();
        }
        let height = layout::content(self).height.into();
        let on_screen =
            view.rows().iter().skip(view.top(height)).take(height).filter_map(|row| match row.subject()? {
                Subject::App(id) => self.live.apps.get(&id).filter(|app| activity::can_be_asked(app)),
                _ => None,
            });
        let now = self.live.now(self.wall.now);
        let for_filter = view.query.filter.iter().flat_map(|filter| activity::needed_by(filter, &self.live, now));
        on_screen.map(|app| activity::interest(app)).chain(for_filter.take(MOST_ASKED_FOR_A_FILTER)).collect()
    }

    fn interests_for(&self, question: &WhyQuestion) -> Vec<Interest> {
        let failure = question.failure_scope().map(Interest::Failure);
        match question {
            WhyQuestion::App(id) => {
                let wait = self.live.waits.get(id).filter(|wait| why::needs_evidence(wait));
                let asked = self.live.apps.get(id).filter(|app| activity::can_be_asked(app));
                let evidence = wait.map(|_| Interest::Evidence(id.clone()));
                let own = [failure, evidence, asked.map(|app| activity::interest(app))];
                own.into_iter().flatten().chain(self.task_lists_for(id)).collect()
            }
            WhyQuestion::Task(id) => {
                Vec::from_iter(failure.filter(|_| self.snapshot().task(id).is_some_and(|task| task.state.has_ended())))
            }
            WhyQuestion::Apps(scope) => self.latest_failures(scope),
        }
    }

    fn task_lists_for(&self, waiting: &AppId) -> Interests {
        self.explainer.task_lists_for(self.snapshot(), waiting)
    }

    /// The interests in why the latest apps in `scope` have failed, which the list of apps seldom tells.
    fn latest_failures(&self, scope: &AppScope) -> Vec<Interest> {
        let failed = shared_causes::failed_since(&self.live, self.live.now(self.wall.now) - ENDED_APPS_LISTED_FOR);
        let examined = failed.into_iter().filter(|app| scope.includes(app)).take(MOST_FAILURES_EXAMINED);
        examined.map(|app| Interest::Failure(FailureScope::App(app.id.clone()))).collect()
    }
}
