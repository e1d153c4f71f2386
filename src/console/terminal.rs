//! Takes over the terminal, writes screens to it, reads its input, and restores it whatever happens.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::{self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use rustix::process::{Signal, kill_current_process_group};
use tokio::sync::mpsc;
use unicode_width::UnicodeWidthStr;

use super::state::MouseMode;
use super::update::ConsoleEvent;

/// The most bytes that can be copied. Terminals silently drop a longer clipboard sequence.
const MAX_COPY_BYTES: usize = 74_000;
const MAX_COLUMNS: u16 = 1_000;
const MAX_ROWS: u16 = 400;

/// The terminal in raw mode, on its alternate screen. Dropping this restores the terminal.
pub struct Terminal {
    /// What the terminal shows now. The buffer is empty if that is not known.
    shown: Buffer,
}

impl Terminal {
    /// Takes over the terminal, and installs a panic hook that restores it.
    pub fn take(mouse: MouseMode) -> io::Result<Self> {
        let previous_hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            previous_hook(panic);
            // A panic on another thread would otherwise leave the console drawing on the shell.
            std::process::exit(101);
        }));

        let mut taken = Self { shown: Buffer::default() };
        taken.enter(mouse)?;
        Ok(taken)
    }

    fn enter(&mut self, mouse: MouseMode) -> io::Result<()> {
        self.invalidate();
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, cursor::Hide)?;
        if mouse == MouseMode::Captured { set_mouse(mouse) } else { Ok(()) }
    }

    /// Forgets what the terminal shows, so that the next screen is sent in full.
    pub fn invalidate(&mut self) {
        self.shown = Buffer::default();
    }

    /// Sends the cells that differ from the last screen, and returns how many bytes that took.
    pub fn show(&mut self, screen: Buffer) -> io::Result<usize> {
        if self.shown == screen {
            return Ok(0);
        }
        let mut bytes = Vec::new();
        let mut backend = CrosstermBackend::new(&mut bytes);
        if self.shown.area != screen.area {
            backend.clear()?;
            self.shown = Buffer::empty(screen.area);
        }
        backend.draw(self.shown.diff(&screen).into_iter())?;
        self.shown = screen;
        io::stdout().write_all(&bytes)?;
        io::stdout().flush().map(|()| bytes.len())
    }

    /// Stops the process as ctrl-z does in a shell, and returns after `fg`.
    pub fn suspend(&mut self, mouse: MouseMode) -> io::Result<()> {
        restore();
        kill_current_process_group(Signal::TSTP)?;
        self.enter(mouse)
    }
}

pub fn area() -> io::Result<Rect> {
    terminal::size().map(|(width, height)| drawn_area(width, height))
}

/// Limits the area to draw in, because a terminal can claim any size and each cell takes memory.
fn drawn_area(width: u16, height: u16) -> Rect {
    Rect::new(0, 0, width.min(MAX_COLUMNS), height.min(MAX_ROWS))
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Restores the terminal. Errors are ignored, because after a hang-up there is nobody to report them to.
fn restore() {
    let _ = execute!(io::stdout(), DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

/// Starts reading keys, pastes, clicks and resizes. This needs a thread of its own, because crossterm's read never
/// returns once the terminal hangs up.
pub fn input() -> mpsc::UnboundedReceiver<ConsoleEvent> {
    let (sender, events) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        while let Ok(raw) = event::read() {
            let event = match raw {
                event::Event::Key(key) if !key.is_release() => ConsoleEvent::Key(key.into()),
                event::Event::Paste(text) => ConsoleEvent::Paste(text),
                event::Event::Mouse(mouse) if !mouse.kind.is_moved() => ConsoleEvent::Mouse(mouse),
                event::Event::Resize(width, height) => ConsoleEvent::Resize(drawn_area(width, height)),
                _ => continue,
            };
            if sender.send(event).is_err() {
                return;
            }
        }
    });
    events
}

pub fn set_mouse(mouse: MouseMode) -> io::Result<()> {
    match mouse {
        MouseMode::Captured => execute!(io::stdout(), EnableMouseCapture),
        MouseMode::Released => execute!(io::stdout(), DisableMouseCapture),
    }
}

/// Asks the terminal to fill its clipboard (OSC 52), which needs no program at either end of SSH.
pub fn copy(text: &str) -> io::Result<()> {
    if text.len() > MAX_COPY_BYTES {
        return Err(io::Error::other("it is too long for a terminal's clipboard; save it to a file instead"));
    }
    let sequence = format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text));
    // Depending on its settings, a multiplexer either handles the plain form or passes a wrapped one on.
    let wrapped = match (std::env::var_os("TMUX"), std::env::var_os("STY")) {
        (Some(_), _) => format!("\x1bPtmux;\x1b{sequence}\x1b\\"),
        (_, Some(_)) => format!("\x1bP{sequence}\x1b\\"),
        _ => String::new(),
    };
    write!(io::stdout(), "{sequence}{wrapped}").and_then(|()| io::stdout().flush())
}

/// A screen's characters, without its colours.
pub fn plain_text(screen: &Buffer) -> String {
    let line = |cells: &[Cell]| {
        let mut text = String::new();
        let mut covered = 0;
        for symbol in cells.iter().map(Cell::symbol) {
            if covered == 0 {
                text += symbol;
                covered = symbol.width();
            }
            covered = covered.saturating_sub(1);
        }
        format!("{}\n", text.trim_end())
    };
    screen.content.chunks(screen.area.width.max(1).into()).map(line).collect()
}
