//! Lays nodes out as cells, as roomily as still gets them all on one screen.

use unicode_width::UnicodeWidthStr;

use super::view::TableView;

pub struct NodeMap {
    /// The column and the line of each row of the view.
    pub cells: Vec<(usize, usize)>,
    pub labels: Vec<(usize, usize, String)>,
    pub cell_width: usize,
}

#[derive(Clone, Copy)]
struct Density {
    cell_width: usize,
    /// From one cell to the next, across and down.
    pitch: (usize, usize),
    longest_label: usize,
}

const DENSITIES: [Density; 6] = [
    Density { cell_width: 4, pitch: (5, 2), longest_label: 24 },
    Density { cell_width: 2, pitch: (3, 2), longest_label: 24 },
    Density { cell_width: 1, pitch: (2, 1), longest_label: 20 },
    Density { cell_width: 1, pitch: (1, 1), longest_label: 16 },
    Density { cell_width: 1, pitch: (1, 1), longest_label: 4 },
    Density { cell_width: 1, pitch: (1, 1), longest_label: 0 },
];

impl NodeMap {
    pub fn of(view: &TableView, width: usize, height: usize) -> Self {
        let column = view.query.sort.map_or(0, |sort| sort.column);
        let names: Vec<_> = view.rows().iter().map(|row| row.value(column).text()).collect();
        let groups: Vec<_> = (names.chunk_by(PartialEq::eq))
            .map(|group| (group.first().cloned().flatten().map_or("?".into(), |name| name.to_string()), group.len()))
            .collect();
        let mut maps = DENSITIES.iter().map(|density| Self::at(*density, &groups, width.max(8)));
        // If nothing fits, the map scrolls, and may as well keep its labels.
        maps.find(|map| map.cells.last().is_none_or(|(_, line)| *line < height))
            .unwrap_or_else(|| Self::at(DENSITIES[3], &groups, width.max(8)))
    }

    fn at(density: Density, groups: &[(String, usize)], width: usize) -> Self {
        let (across, down) = density.pitch;
        let label_width =
            groups.iter().map(|(name, _)| name.width()).max().unwrap_or(0).min(density.longest_label).min(width / 3);
        let indent = label_width + usize::from(label_width > 0);
        let largest = groups.iter().map(|(_, nodes)| *nodes).max().unwrap_or(0);
        // Labelled groups start in columns, so that they can be compared down the screen.
        let slot = |nodes: usize| if indent > 0 { indent + largest * across + 1 } else { nodes + 1 };
        let mut map = Self { cells: Vec::new(), labels: Vec::new(), cell_width: density.cell_width };
        let (mut start, mut line) = (0, 0);
        for (name, nodes) in groups {
            if start > 0 && (start >= width || (indent > 0 && start + slot(*nodes) - 1 > width)) {
                (start, line) = (0, line + down);
            }
            if indent > 0 {
                let skipped = name.chars().count().saturating_sub(label_width);
                map.labels.push((start, line, name.chars().skip(skipped).collect()));
            }
            let mut x = start + indent;
            for _ in 0..*nodes {
                if x + density.cell_width > width {
                    (x, line) = (indent, line + down);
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
