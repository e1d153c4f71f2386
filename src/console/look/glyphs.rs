//! Every non-ASCII character that the console draws, and its replacement in ASCII mode.

use ratatui::symbols::border;

/// A set of characters for borders, bars, charts and signs.
pub struct Glyphs {
    pub border: border::Set<'static>,
    /// The sign for each `Tone`, in the order of its variants.
    pub tones: [&'static str; 6],
    /// A used cell of a bar.
    pub filled: &'static str,
    /// A cell of a queue's bar that is used beyond the queue's guarantee.
    pub borrowed: &'static str,
    pub empty: &'static str,
    pub guarantee: &'static str,
    pub maximum: &'static str,
    /// The heights of a chart's column, from almost empty to full.
    pub levels: [&'static str; 8],
    /// The pieces of the queue tree: a child with more siblings below, the last child, and the line beside a subtree.
    pub tree: [&'static str; 3],
    /// The cells of the timeline: the moment shown, an alert, an action, a gap, a preemption, earlier time and later
    /// time.
    pub track: [&'static str; 7],
    /// The fills that tell the layers of a chart apart without colour. The last is for all that has no layer of its own.
    pub patterns: [&'static str; 7],
    /// The pieces of a chart's axes: a labelled line of the scale, another line, and the corner.
    pub axis: [&'static str; 3],
    /// A cell of a bar that is reserved, or that is asked for.
    pub claimed: &'static str,
    /// The mark on a bar at which a limit lies.
    pub limit: &'static str,
    /// The sign for an app that starts over.
    pub restart: &'static str,
    pub cursor: &'static str,
    pub mark: &'static str,
    pub ascending: &'static str,
    pub descending: &'static str,
    pub ellipsis: &'static str,
    pub dot: &'static str,
    /// The separator between the names of screens in a title.
    pub crumb: &'static str,
}

pub const UNICODE: Glyphs = Glyphs {
    border: border::ROUNDED,
    tones: ["✖", "◐", "○", "◌", "●", "·"],
    filled: "■",
    borrowed: "◆",
    empty: "·",
    guarantee: "│",
    maximum: "┤",
    levels: ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"],
    tree: ["├ ", "└ ", "│ "],
    track: ["█", "!", "◆", "░", "▼", "━", "─"],
    patterns: ["█", "▒", "▓", "▚", "╬", "▤", "░"],
    axis: ["┤", "│", "└"],
    claimed: "□",
    limit: "┃",
    restart: "↻",
    cursor: "▌",
    mark: "✓",
    ascending: "↑",
    descending: "↓",
    ellipsis: "…",
    dot: "·",
    crumb: "›",
};

pub const ASCII: Glyphs = Glyphs {
    border: border::Set {
        top_left: "+",
        top_right: "+",
        bottom_left: "+",
        bottom_right: "+",
        vertical_left: "|",
        vertical_right: "|",
        horizontal_top: "-",
        horizontal_bottom: "-",
    },
    tones: ["X", "%", "o", "?", "*", "-"],
    filled: "#",
    borrowed: "+",
    empty: ".",
    guarantee: "|",
    maximum: "]",
    levels: ["_", ".", ",", ":", "=", "+", "#", "@"],
    tree: ["|-", "`-", "| "],
    track: ["#", "!", "*", "/", "v", "=", "-"],
    patterns: ["#", "+", "@", "x", "=", "o", ":"],
    axis: ["+", "|", "+"],
    claimed: "o",
    limit: "|",
    restart: "@",
    cursor: ">",
    mark: "*",
    ascending: "^",
    descending: "v",
    ellipsis: "~",
    dot: "|",
    crumb: ">",
};
