//! Lays nodes out as cells, as roomily as still gets them all on one screen.

use unicode_width::UnicodeWidthStr;

use super::view::TableView;

pub struct NodeMap {
    /// The column and the line of each row of the view.
    pub cells: Vec<(usize, usize)>,
    pub labels: Vec<(usize, usize, String)>,
    /// Its width and height.
    pub cell: (usize, usize),
}

#[derive(Clone, Copy)]
struct Density {
    cell: (usize, usize),
    /// From one cell to the next, across and down.
    pitch: (usize, usize),
    longest_label: usize,
}

const DENSITIES: [Density; 7] = [
    Density { cell: (7, 4), pitch: (9, 5), longest_label: 24 },
    Density { cell: (4, 2), pitch: (5, 3), longest_label: 24 },
    Density { cell: (2, 1), pitch: (3, 2), longest_label: 24 },
    Density { cell: (1, 1), pitch: (2, 1), longest_label: 20 },
    SCROLLING,
    Density { cell: (1, 1), pitch: (1, 1), longest_label: 4 },
    Density { cell: (1, 1), pitch: (1, 1), longest_label: 0 },
];
/// If nothing fits, the map scrolls, and may as well keep its labels.
const SCROLLING: Density = Density { cell: (1, 1), pitch: (1, 1), longest_label: 16 };

impl NodeMap {
    pub fn of(view: &TableView, width: usize, height: usize) -> Self {
        let column = view.query.sort.map_or(0, |sort| sort.column);
        let names: Vec<_> = view.rows().iter().map(|row| row.value(column).text()).collect();
        let groups: Vec<_> = (names.chunk_by(PartialEq::eq))
            .map(|group| (group.first().cloned().flatten().map_or("?".into(), |name| name.to_string()), group.len()))
            .collect();
        let may_fit =
            |density: &&Density| names.len() <= width.div_ceil(density.pitch.0) * height.div_ceil(density.pitch.1);
        let mut maps = DENSITIES.iter().filter(may_fit).map(|density| Self::at(*density, &groups, width.max(8)));
        maps.find(|map| map.cells.last().is_none_or(|(_, line)| line + map.cell.1 <= height))
            .unwrap_or_else(|| Self::at(SCROLLING, &groups, width.max(8)))
    }

    fn at(density: Density, groups: &[(String, usize)], width: usize) -> Self {
        let (across, down) = density.pitch;
        let label_width =
            groups.iter().map(|(name, _)| name.width()).max().unwrap_or(0).min(density.longest_label).min(width / 3);
        let indent = label_width + usize::from(label_width > 0);
        let largest = groups.iter().map(|(_, nodes)| *nodes).max().unwrap_or(0);
        // Labelled groups start in columns, so that they can be compared down the screen.
        let slot = |nodes: usize| if indent > 0 { indent + largest * across + 1 } else { nodes + 1 };
        let mut map = Self { cells: Vec::new(), labels: Vec::new(), cell: density.cell };
        let mut start = 0;
        let mut line = 0;
        for (name, nodes) in groups {
            if start > 0 && (start >= width || (indent > 0 && start + slot(*nodes) - 1 > width)) {
                start = 0;
                line = line + down;
            }
            if indent > 0 {
                let skipped = name.chars().count().saturating_sub(label_width);
                map.labels.push((start, line, name.chars().skip(skipped).collect()));
            }
            let mut x = start + indent;
            for _ in 0..*nodes {
                if x + density.cell.0 > width {
                    x = indent;
                    line = line + down;
                }
                map.cells.push((x, line));
                x += across;
            }
            start = if indent > 0 { start + slot(*nodes) } else { x + 1 };
        }
        map
    }

    /// The first line on screen, with the cursor on `index`.
    pub fn top(&self, index: usize, height: usize) -> usize {
        self.cells.get(index).map_or(0, |(_, line)| line - line % height.max(1))
    }

    /// The cell nearest to `x` on the line that is nearest to `line`.
    pub fn nearest(&self, x: usize, line: usize, among: impl Fn(usize) -> bool) -> Option<usize> {
        let candidates = self.cells.iter().enumerate().filter(|(_, (_, at))| among(*at));
        candidates.min_by_key(|(_, (across, at))| (at.abs_diff(line), across.abs_diff(x))).map(|(index, _)| index)
    }
}
