//! Every character beyond ASCII that the console draws, and its stand-in.

use ratatui::symbols::border;

pub struct Glyphs {
    pub border: border::Set<'static>,
    /// In the order of `Tone`.
    pub tones: [&'static str; 6],
    pub filled: &'static str,
    pub borrowed: &'static str,
    pub empty: &'static str,
    pub guarantee: &'static str,
    pub maximum: &'static str,
    /// From almost nothing to full.
    pub levels: [&'static str; 8],
    /// A branch with more below it, the last branch, and the line that passes a deeper one.
    pub tree: [&'static str; 3],
    /// The timeline: here, an alert, an action, a gap, a preemption, and the time before here and after.
    pub track: [&'static str; 7],
    pub cursor: &'static str,
    pub mark: &'static str,
    pub ascending: &'static str,
    pub descending: &'static str,
    pub ellipsis: &'static str,
    pub dot: &'static str,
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
    cursor: ">",
    mark: "*",
    ascending: "^",
    descending: "v",
    ellipsis: "~",
    dot: "|",
    crumb: ">",
};
