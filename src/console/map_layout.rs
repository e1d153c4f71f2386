//! Lays out the node map, with the largest cells that still fit every node on one screen.

use unicode_width::UnicodeWidthStr;

use super::table_view::TableView;

/// The position of every cell and label in the node map.
pub struct NodeMap {
    /// The column and the line of each node's cell, in the order of the view's rows.
    pub cells: Vec<(usize, usize)>,
    /// The column, the line and the text of each group's label.
    pub labels: Vec<(usize, usize, String)>,
    /// The width and the height of one cell.
    pub cell: (usize, usize),
}

/// How large the cells are drawn, and how far apart.
#[derive(Clone, Copy)]
struct Density {
    cell: (usize, usize),
    /// The distance from the start of one cell to the start of the next, across and down.
    pitch: (usize, usize),
    longest_label: usize,
}

/// The densities for cells without names, from the most spacious to the most compact.
const DENSITIES: [Density; 6] = [
    Density { cell: (4, 2), pitch: (5, 3), longest_label: 24 },
    Density { cell: (2, 1), pitch: (3, 2), longest_label: 24 },
    Density { cell: (1, 1), pitch: (2, 1), longest_label: 20 },
    SCROLLING,
    Density { cell: (1, 1), pitch: (1, 1), longest_label: 4 },
    Density { cell: (1, 1), pitch: (1, 1), longest_label: 0 },
];
/// The density to use if none fits. The map then has to scroll anyway, so it keeps its labels.
const SCROLLING: Density = Density { cell: (1, 1), pitch: (1, 1), longest_label: 16 };

/// The narrowest cell that has a name, and the most lines that a cell has.
pub const MIN_NAMED_WIDTH: usize = 6;
const MAX_CELL_HEIGHT: usize = 16;

/// The densities whose cells have room for the names of the nodes, the largest cells first.
fn named_densities(view: &TableView, width: usize) -> Vec<Density> {
    let names = view.rows().iter().take(100).map(|row| row.value(0).text_width());
    let least_width = names.max().unwrap_or(0).clamp(MIN_NAMED_WIDTH, 16);
    let sizes = (2..=MAX_CELL_HEIGHT).flat_map(|lines| {
        (least_width..=(lines * 6).max(least_width + 5).min(width * 2 / 3)).map(move |cells| (cells, lines))
    });
    let density = |(cells, lines)| Density { cell: (cells, lines), pitch: (cells + 2, lines + 1), longest_label: 24 };
    let mut densities: Vec<_> = sizes.map(density).collect();
    densities.sort_by_key(|density| std::cmp::Reverse(density.cell.0 * density.cell.1));
    densities
}

impl NodeMap {
    /// Lays out the rows of `view`, grouped by the column that the view is sorted by.
    pub fn of(view: &TableView, width: usize, height: usize) -> Self {
        let column = view.query.sort.map_or(0, |sort| sort.column);
        let names: Vec<_> = view.rows().iter().map(|row| row.value(column).text()).collect();
        let groups: Vec<_> = (names.chunk_by(PartialEq::eq))
            .map(|group| (group.first().cloned().flatten().map_or("?".into(), |name| name.to_string()), group.len()))
            .collect();
        let may_fit =
            |density: &&Density| names.len() <= width.div_ceil(density.pitch.0) * height.div_ceil(density.pitch.1);
        let densities = [named_densities(view, width), DENSITIES.into()].concat();
        let mut maps =
            densities.iter().filter(may_fit).map(|density| Self::with_density(*density, &groups, width.max(8)));
        maps.find(|map| map.cells.last().is_none_or(|(_, line)| line + map.cell.1 <= height))
            .unwrap_or_else(|| Self::with_density(SCROLLING, &groups, width.max(8)))
    }

    /// Lays out `groups`, each a label and a number of nodes, at the given density.
    fn with_density(density: Density, groups: &[(String, usize)], width: usize) -> Self {
        let (across, down) = density.pitch;
        let label_width =
            groups.iter().map(|(name, _)| name.width()).max().unwrap_or(0).min(density.longest_label).min(width / 3);
        let indent = label_width + usize::from(label_width > 0);
        let largest = groups.iter().map(|(_, nodes)| *nodes).max().unwrap_or(0);
        // Labelled groups start in columns, so that they can be compared down the screen.
        let group_width = |nodes: usize| if indent > 0 { indent + largest * across + 1 } else { nodes + 1 };
        let mut map = Self { cells: Vec::new(), labels: Vec::new(), cell: density.cell };
        let mut start = 0;
        let mut line = 0;
        for (name, nodes) in groups {
            if start > 0 && (start >= width || (indent > 0 && start + group_width(*nodes) - 1 > width)) {
                start = 0;
                line += down;
            }
            if indent > 0 {
                let skipped = name.chars().count().saturating_sub(label_width);
                map.labels.push((start, line, name.chars().skip(skipped).collect()));
            }
            let mut x = start + indent;
            for _ in 0..*nodes {
                if x + density.cell.0 > width {
                    x = indent;
                    line += down;
                }
                map.cells.push((x, line));
                x += across;
            }
            start = if indent > 0 { start + group_width(*nodes) } else { x + 1 };
        }
        map
    }

    /// The first line on the screen when the cursor is on the cell `index`. The map scrolls by whole pages.
    pub fn top(&self, index: usize, height: usize) -> usize {
        self.cells.get(index).map_or(0, |(_, line)| line - line % height.max(1))
    }

    /// The index of the cell nearest to `x`, on the line nearest to `line`. Only lines that pass `among` count.
    pub fn nearest(&self, x: usize, line: usize, among: impl Fn(usize) -> bool) -> Option<usize> {
        let candidates = self.cells.iter().enumerate().filter(|(_, (_, at))| among(*at));
        candidates.min_by_key(|(_, (across, at))| (at.abs_diff(line), across.abs_diff(x))).map(|(index, _)| index)
    }
}
