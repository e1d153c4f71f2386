//! Moves the cursor, the focus and the scroll position, by key and by mouse.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::CommandResult;
use crate::console::command::Motion;
use crate::console::layout;
use crate::console::log_view::{LineWrapping, LogPosition};
use crate::console::map_layout::NodeMap;
use crate::console::state::{Console, InputMode, PANES, Screen};

/// How many cells a log scrolls sideways in one step.
const SIDE_STEP: u16 = 16;

impl Motion {
    /// The index that this motion leads to from `at`, where `last` is the highest index and a page holds `page` items.
    pub(super) fn apply(self, at: usize, last: usize, page: usize) -> usize {
        let moved = match self {
            Self::Up => at.saturating_sub(1),
            Self::Down => at + 1,
            Self::PageUp => at.saturating_sub(page.max(1)),
            Self::PageDown => at + page.max(1),
            Self::HalfUp => at.saturating_sub(page.div_ceil(2)),
            Self::HalfDown => at + page.div_ceil(2),
            Self::Top => 0,
            Self::Bottom => last,
            Self::Left | Self::Right | Self::NextPane | Self::PreviousPane => at,
        };
        moved.min(last)
    }
}

impl Console {
    pub(super) fn move_cursor(&mut self, motion: Motion) -> CommandResult<()> {
        let area = layout::content(self);
        let width = usize::from(area.width);
        let height = usize::from(area.height);
        match (self.stack.last_mut(), motion) {
            (None, Motion::NextPane | Motion::PreviousPane | Motion::Left | Motion::Right) => self.move_focus(motion),
            (Some(Screen::Page(_)), _) => self.move_on_page(motion),
            (Some(Screen::Log(log)), Motion::Left | Motion::Right) => {
                if let LineWrapping::Cut(skipped) = &mut log.wrapping {
                    *skipped = if motion == Motion::Left {
                        skipped.saturating_sub(SIDE_STEP)
                    } else {
                        skipped.saturating_add(SIDE_STEP)
                    };
                }
            }
            (Some(Screen::Log(log)), _) => {
                let last = log.last_top(width, height);
                let top = motion.apply(log.top(width, height), last, height);
                log.position = if top == last { LogPosition::Following } else { LogPosition::At(top) };
            }
            (Some(Screen::Map(view)), _) => {
                let index = move_in_map(&NodeMap::of(view, width, height), view.index, motion, height);
                view.select(index);
            }
            _ => {
                let view = self.view_mut().ok_or("there is nothing to move through")?;
                view.select(motion.apply(view.index, view.rows().len().saturating_sub(1), height));
            }
        }
        Ok(())
    }

    /// Moves the focus to another of the overview's panes.
    fn move_focus(&mut self, motion: Motion) {
        let areas = layout::overview::arrange(self, layout::regions(self).body).panes;
        let here = areas[self.focus];
        let mut others =
            (1..PANES.len()).map(|step| (self.focus + step) % PANES.len()).filter(|pane| !areas[*pane].is_empty());
        let distance = |pane: &usize| areas[*pane].y.abs_diff(here.y);
        let next = match motion {
            Motion::Left => others.filter(|pane| areas[*pane].right() <= here.x).min_by_key(distance),
            Motion::Right => others.filter(|pane| areas[*pane].x >= here.right()).min_by_key(distance),
            Motion::PreviousPane => others.next_back(),
            _ => others.next(),
        };
        self.focus = next.unwrap_or(self.focus);
    }

    /// A click or the wheel focuses the pane under the pointer. A click also moves the cursor, and the wheel scrolls.
    pub(super) fn on_mouse(&mut self, mouse: MouseEvent) {
        if !matches!(self.mode, InputMode::Browse) {
            return;
        }
        let at = Position::new(mouse.column, mouse.row);
        let motion = match mouse.kind {
            MouseEventKind::ScrollUp => Some(Motion::Up),
            MouseEventKind::ScrollDown => Some(Motion::Down),
            MouseEventKind::Down(MouseButton::Left) => None,
            _ => return,
        };
        let pane =
            layout::overview::arrange(self, layout::regions(self).body).panes.iter().position(|pane| pane.contains(at));
        let was_focused = self.focus;
        self.focus = pane.filter(|_| self.stack.is_empty()).unwrap_or(self.focus);
        if let Some(motion) = motion {
            let _ = self.move_cursor(motion);
            return;
        }
        let area = layout::content(self);
        if !area.contains(at) {
            return;
        }
        let x = usize::from(at.x - area.x);
        let y = usize::from(at.y - area.y);
        let height = usize::from(area.height);
        let index = match (self.stack.last(), self.view()) {
            (Some(Screen::Map(view)), _) => {
                let map = NodeMap::of(view, area.width.into(), height);
                map.nearest(x, map.top(view.index, height) + y, |_| true)
            }
            // A pane without the focus shows its first rows.
            (_, view) => view.map(|view| y + if was_focused == self.focus { view.top(height) } else { 0 }),
        };
        if let Some((view, index)) = self.view_mut().zip(index) {
            view.select(index);
        }
    }
}

/// The index of the map's cell that `motion` leads to from the cell `index`.
fn move_in_map(map: &NodeMap, index: usize, motion: Motion, height: usize) -> usize {
    let Some(&(x, line)) = map.cells.get(index) else { return 0 };
    match motion {
        Motion::Left => index.saturating_sub(1),
        Motion::Right => index + 1,
        Motion::Top => 0,
        Motion::Bottom => usize::MAX,
        _ => {
            let target_line = motion.apply(line, usize::MAX, height);
            map.nearest(x, target_line, |other| other.cmp(&line) == target_line.cmp(&line) && other != line)
                .unwrap_or(index)
        }
    }
}
