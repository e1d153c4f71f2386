//! What a list, a verdict or an alert rests on, and how far a snapshot bears that out.

use std::collections::BTreeMap;

use super::app::{App, AppState};
use super::interest::Interest;
use super::queue::{QueueKind, QueuePath};
use super::snapshot::Snapshot;
use super::table::Status;
use super::text::Text;
use super::time::Time;
use super::units::counted;

const HIDDEN_ADVICE: &str = "give --user a name that may view them";

/// One thing that an answer needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// This table is fresh, and has all its rows.
    Table(Interest),
    /// No live app hides its figures from us.
    AppFigures,
    /// Every pending task is counted, by its app or else by its queue.
    PendingCounts,
    /// No app whose asks are unknown can be waiting.
    Asks,
}

/// Why a basis does not hold, the gravest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The last reading failed, was refused or is overdue.
    Unread(Text),
    /// What was read is true, and is not all that there is.
    Incomplete(Text),
    Loading,
    /// The cluster has no such thing, which is no fault.
    NotOffered(Text),
}

impl Basis {
    /// What the list of waits needs.
    pub const OF_WAITS: &[Basis] = &[
        Self::Table(Interest::Apps),
        Self::Table(Interest::Nodes),
        Self::Table(Interest::Queues),
        Self::Table(Interest::Cluster),
        Self::Asks,
    ];

    /// Whether news for `interest` bears on it.
    pub fn depends_on(&self, interest: &Interest) -> bool {
        match self {
            Self::Table(own) => own == interest,
            Self::AppFigures => *interest == Interest::Apps,
            Self::PendingCounts | Self::Asks => matches!(interest, Interest::Apps | Interest::Queues),
        }
    }
}

impl Doubt {
    /// The reason, if something has gone wrong or is kept from us.
    pub fn fault(&self) -> Option<&Text> {
        match self {
            Self::Unread(why) | Self::Incomplete(why) => Some(why),
            Self::Loading | Self::NotOffered(_) => None,
        }
    }
}

impl Snapshot {
    /// The gravest doubt about an answer that rests on `bases`.
    pub fn doubt(&self, bases: &[Basis], now: Time) -> Option<Doubt> {
        bases.iter().filter_map(|basis| self.doubt_about(basis, now)).min()
    }

    /// What an answer that rests on `bases` may be missing.
    pub fn gap(&self, bases: &[Basis], now: Time) -> Option<Text> {
        self.doubt(bases, now)?.fault().cloned()
    }

    fn doubt_about(&self, basis: &Basis, now: Time) -> Option<Doubt> {
        let hidden = |apps: usize, what: &str| {
            let words = format!("the {what} of {} are hidden from us; {HIDDEN_ADVICE}", counted(apps, "app"));
            (apps > 0).then(|| Doubt::Incomplete(words.into()))
        };
        let hidden_apps = || self.live_apps().filter(|app| app.is_hidden());
        match basis {
            Basis::Table(interest) => match self.status(interest).as_of(now) {
                Status::Fresh { .. } => self.missing_rows(interest).cloned().map(Doubt::Incomplete),
                Status::Stale { why, .. } | Status::Refused(why) => Some(Doubt::Unread(why)),
                Status::Unsupported(why) => Some(Doubt::NotOffered(why)),
                Status::Loading => Some(Doubt::Loading),
            },
            Basis::AppFigures => hidden(hidden_apps().count(), "figures"),
            Basis::PendingCounts => {
                self.live_apps().find(|app| app.asks.is_none())?;
                let unshown = self.unshown_pending();
                let uncounted = || hidden_apps().filter(|app| !unshown.contains_key(&app.queue)).count();
                self.doubt_about(&Basis::Table(Interest::Queues), now).or_else(|| hidden(uncounted(), "asks"))
            }
            Basis::Asks => {
                self.live_apps().find(|app| app.asks.is_none())?;
                let unshown = self.unshown_pending();
                let may_wait = |app: &&App| unshown.get(&app.queue).is_none_or(|tasks| *tasks > 0);
                hidden(hidden_apps().filter(may_wait).count(), "asks").or_else(|| self.tasks_of_no_known_app())
            }
        }
    }

    /// Old releases count the tasks that wait, and do not say which app has asked for them.
    fn tasks_of_no_known_app(&self) -> Option<Doubt> {
        self.live_apps().find(|app| app.asks.is_none() && !app.is_hidden() && app.state == AppState::Running)?;
        let in_queues = self.unshown_pending().into_values().reduce(i64::saturating_add);
        let shown = || self.live_apps().filter_map(App::pending_tasks).fold(0, i64::saturating_add);
        let unshown = in_queues.or_else(|| Some(self.totals.get()?.pending_tasks?.saturating_sub(shown())))?;
        // An app that has not started waits for one task, its master, whether or not it shows that.
        let masters = self.live_apps().filter(|app| app.asks.is_none() && app.state == AppState::Accepted).count();
        let tasks = Some(unshown.saturating_sub(masters as i64)).filter(|tasks| *tasks > 0)?;
        let words = format!("the cluster counts {} and does not say whose", counted(tasks, "more pending task"));
        Some(Doubt::Incomplete(words.into()))
    }

    fn live_apps(&self) -> impl Iterator<Item = &App> {
        self.apps.iter().map(AsRef::as_ref).filter(|app| app.state.is_live())
    }

    /// For each queue that counts its pending tasks, how many of those no app shows.
    pub fn unshown_pending(&self) -> BTreeMap<&QueuePath, i64> {
        let mut unshown = BTreeMap::<_, i64>::new();
        for queue in self.queues.iter().filter(|queue| queue.kind == QueueKind::Leaf) {
            if let Some(tasks) = queue.pending_tasks {
                let total = unshown.entry(&queue.path).or_default();
                *total = total.saturating_add(tasks);
            }
        }
        for app in self.live_apps() {
            if let Some(total) = unshown.get_mut(&app.queue) {
                *total = total.saturating_sub(app.pending_tasks().unwrap_or(0));
            }
        }
        unshown
    }

    /// What the table itself is known to lack.
    pub fn missing_rows(&self, interest: &Interest) -> Option<&Text> {
        match interest {
            Interest::Nodes => self.nodes.gap.as_ref(),
            Interest::Queues => self.queues.gap.as_ref(),
            Interest::Apps => self.apps.gap.as_ref(),
            Interest::Preemptions => self.preemptions.gap.as_ref(),
            Interest::Events | Interest::DebugEvents => self.events.gap.as_ref(),
            Interest::Alerts => self.alerts.gap.as_ref(),
            Interest::Tasks(scope) => self.tasks.get(scope)?.gap.as_ref(),
            _ => None,
        }
    }
}
