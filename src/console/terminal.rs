//! Takes the terminal over, and gives it back whatever happens.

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

use super::state::Mouse;
use super::update::Event;

/// Terminals drop a longer clipboard sequence without a word.
const LONGEST_COPY: usize = 74_000;
const MOST_COLUMNS: u16 = 1_000;
const MOST_ROWS: u16 = 400;

pub struct Terminal {
    /// What the terminal shows; nothing, if that is not known.
    shown: Buffer,
}

impl Terminal {
    pub fn take(mouse: Mouse) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            // A panic on another thread would otherwise leave the console drawing on the shell.
            std::process::exit(101);
        }));

        let mut taken = Self { shown: Buffer::default() };
        taken.enter(mouse)?;
        Ok(taken)
    }

    fn enter(&mut self, mouse: Mouse) -> io::Result<()> {
        self.forget();
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, cursor::Hide)?;
        if mouse == Mouse::Captured { set_mouse(mouse) } else { Ok(()) }
    }

    /// The next screen is sent whole.
    pub fn forget(&mut self) {
        self.shown = Buffer::default();
    }

    /// Sends the cells that differ from the last screen's, and says how many bytes that took: none, if none does.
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

    /// Does what ctrl-z does in a shell, and returns at `fg`.
    pub fn suspend(&mut self, mouse: Mouse) -> io::Result<()> {
        give_back();
        kill_current_process_group(Signal::TSTP)?;
        self.enter(mouse)
    }
}

pub fn area() -> io::Result<Rect> {
    terminal::size().map(|(width, height)| drawn_area(width, height))
}

/// A terminal can claim any size, and each cell takes memory.
fn drawn_area(width: u16, height: u16) -> Rect {
    Rect::new(0, 0, width.min(MOST_COLUMNS), height.min(MOST_ROWS))
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// After a hang-up there is nobody left to tell of a failure.
fn give_back() {
    let _ = execute!(io::stdout(), DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

/// Input has a thread of its own, because crossterm's read never returns once the terminal hangs up.
pub fn input() -> mpsc::UnboundedReceiver<Event> {
    let (sender, events) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        while let Ok(raw) = event::read() {
            let event = match raw {
                event::Event::Key(key) if !key.is_release() => Event::Key(key.into()),
                event::Event::Paste(text) => Event::Paste(text),
                event::Event::Mouse(mouse) if !mouse.kind.is_moved() => Event::Mouse(mouse),
                event::Event::Resize(width, height) => Event::Resize(drawn_area(width, height)),
                _ => continue,
            };
            if sender.send(event).is_err() {
                return;
            }
        }
    });
    events
}

pub fn set_mouse(mouse: Mouse) -> io::Result<()> {
    match mouse {
        Mouse::Captured => execute!(io::stdout(), EnableMouseCapture),
        Mouse::Released => execute!(io::stdout(), DisableMouseCapture),
    }
}

/// Asks the terminal to fill its clipboard (OSC 52), which needs no program at either end of SSH.
pub fn copy(text: &str) -> io::Result<()> {
    if text.len() > LONGEST_COPY {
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
