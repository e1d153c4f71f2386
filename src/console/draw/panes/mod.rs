//! A table in its frame. Each of the five panes adds its own summary, and some a chart.

pub(super) mod load;
pub(super) mod nodes;
mod pending;
mod preemptions;
mod queues;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::frame::{self, Frame};
use super::{Scene, cells, put_lines, table};
use crate::console::command::{Command, Go};
use crate::console::layout;
use crate::console::look::theme::Role;
use crate::console::state::Screen;
use crate::console::view::TableView;
use crate::listing::topics::apps::AppScope;
use crate::listing::topics::{Topic, TopicKind};
use crate::model::event::Level;
use crate::model::task::TaskScope;
use crate::model::units;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Full,
    /// In the overview, with the cursor.
    Focused,
    Beside,
}

pub(super) fn draw(scene: &Scene, view: &TableView, place: Place, area: Rect, buffer: &mut Buffer) {
    let look = scene.look;
    let kind = view.kind();
    let [chart, rows] = layout::chart_and_table(kind, layout::inside(area), place == Place::Full);
    let count = view.rows().len();
    let height = usize::from(rows.height.saturating_sub(1));
    let key = scene.console.preferences.bindings.keys(Command::Go(Go::View(kind))).into_iter().next();
    let notes = frame::view_notes(scene, view, area.width);
    let frame = Frame {
        title: match place {
            Place::Full => breadcrumbs(scene, area),
            _ => key
                .map(|key| look.span(Role::Key, key + " "))
                .into_iter()
                .chain([look.span(Role::Title, name(&view.query.topic))])
                .collect(),
        },
        summary: summary(scene, view),
        flag: frame::flag(scene, scene.snapshot.status(&view.query.topic.interest())),
        foot: if notes.is_empty() && kind == TopicKind::Queues && count > 0 { queues::legend(scene) } else { notes },
        position: (count > height && height > 0).then(|| match place {
            Place::Beside => format!("+{}", units::count((count - height) as i64)),
            _ => format!("{} of {}", units::count(view.index as i64 + 1), units::count(count as i64)),
        }),
    };
    let inner = frame.draw(scene, if place == Place::Beside { Role::Border } else { Role::Focus }, area, buffer);
    if let Some(message) = frame::absence(view.listing.as_ref().map_or(&Default::default(), |listing| &listing.status))
    {
        return frame::put_message(scene, message, inner, buffer);
    }
    let chart = layout::padded(chart);
    match kind {
        TopicKind::Load => put_lines(buffer, chart, load::chart(scene, chart.width.into(), chart.height.into())),
        TopicKind::Preemptions => {
            put_lines(buffer, chart, preemptions::chart(scene, chart.width.into(), chart.height.into()))
        }
        _ => {}
    }
    match (frame::instead_of_rows(view, when_empty(kind)), &view.listing) {
        (Some(message), _) => frame::put_message(scene, message, rows, buffer),
        (None, Some(listing)) => table::draw(scene, view, listing, place != Place::Beside, rows, buffer),
        (None, None) => {}
    }
}

fn summary(scene: &Scene, view: &TableView) -> Vec<Span<'static>> {
    match &view.query.topic {
        Topic::Nodes(None) => nodes::summary(scene),
        Topic::Pending => pending::summary(scene),
        Topic::Preemptions => preemptions::summary(scene),
        Topic::Load => load::summary(scene),
        Topic::Queues => queues::summary(scene),
        _ => {
            let listing = view.listing.iter().filter(|listing| listing.status.read_at().is_some());
            listing.map(|listing| scene.look.span(Role::Muted, units::count(listing.total as i64))).collect()
        }
    }
}

fn when_empty(kind: TopicKind) -> &'static str {
    match kind {
        TopicKind::Nodes => "no nodes",
        TopicKind::Queues => "no queues",
        TopicKind::Users => "nobody has an app here",
        TopicKind::Apps => "no apps",
        TopicKind::Tasks => "no tasks",
        TopicKind::Pending => "nothing is waiting",
        TopicKind::Preemptions => "none seen",
        TopicKind::Load => "no figures",
        TopicKind::Events => "nothing has changed since we attached",
        TopicKind::Alerts => "no alerts",
        TopicKind::Actions => "no action has been taken from this machine",
    }
}

fn name(topic: &Topic) -> String {
    match topic {
        Topic::Nodes(Some(node)) => format!("Node {node}"),
        Topic::Apps(AppScope::Queue(path)) => format!("Apps in {path}"),
        Topic::Apps(AppScope::User(name)) => format!("Apps of {name}"),
        Topic::Apps(AppScope::Pending(group)) => match (&group.queue, group.urgency.number()) {
            (Some(queue), _) => format!("Apps waiting in {queue}"),
            (None, priority) => {
                format!("Apps waiting at priority {}", priority.map_or("?".into(), |number| number.to_string()))
            }
        },
        Topic::Tasks(TaskScope::App(app)) => format!("Tasks of {app}"),
        Topic::Tasks(TaskScope::Node(node)) => format!("Tasks on {node}"),
        Topic::Events(Level::Debug) => "Events, with debug level".into(),
        whole => {
            let word = whole.kind().to_string();
            word[..1].to_uppercase() + &word[1..]
        }
    }
}

/// The way here, with as much of its start as there is room for.
pub(super) fn breadcrumbs(scene: &Scene, area: Rect) -> Vec<Span<'static>> {
    let look = scene.look;
    let mut names = scene.console.stack.iter().rev().map(|screen| match screen {
        Screen::Table(view) => name(&view.query.topic),
        Screen::Map(_) => "Map".into(),
        Screen::Page(page) => page.content.title(),
        Screen::Log(view) => format!("Log of {}", view.request.task),
    });
    let here = look.span(Role::Title, names.next().unwrap_or_default());
    let room = (usize::from(area.width) * 3 / 4).saturating_sub(here.width());
    let mut crumbs = cells::whole_groups(
        names.map(|name| vec![look.span(Role::Muted, format!("{name} {} ", look.glyphs.crumb))]),
        room,
    );
    crumbs.reverse();
    crumbs.push(here);
    crumbs
}
