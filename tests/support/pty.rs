//! A program in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use super::PATIENCE;

pub struct Pty {
    child: Box<dyn Child + Send + Sync>,
    pub master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    pub terminal: vt100::Parser,
    /// Everything that it has written.
    pub bytes: Vec<u8>,
}

impl Pty {
    pub fn start(
        program: &str,
        arguments: &[String],
        environment: &[(String, String)],
        (cols, rows): (u16, u16),
    ) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.env_clear();
        environment.iter().for_each(|(name, value)| command.env(name, value));
        let (sender, output) = mpsc::channel();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let child = pair.slave.spawn_command(command).unwrap();
        std::thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                let _ = sender.send(chunk[..length].to_vec());
            }
        });
        let terminal = vt100::Parser::new(NonZeroU16::new(rows).unwrap(), NonZeroU16::new(cols).unwrap(), 0);
        Self {
            child,
            keyboard: pair.master.take_writer().unwrap(),
            master: pair.master,
            output,
            terminal,
            bytes: Vec::new(),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid().try_into().unwrap()).unwrap(), signal).unwrap();
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn screen(&self) -> String {
        self.terminal.screen().contents()
    }

    fn take(&mut self, chunk: &[u8]) {
        self.terminal.process(chunk);
        self.bytes.extend(chunk);
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(chunk) => self.take(&chunk),
                Err(cause) => panic!("never saw {what} ({cause}):\n{}", self.screen()),
            }
        }
        self
    }

    /// Waits until the screen has a match for `pattern`.
    #[track_caller]
    pub fn see(&mut self, pattern: &str) -> &mut Self {
        let regex = regex::Regex::new(pattern).unwrap();
        self.until(pattern, |pty| regex.is_match(&pty.screen()))
    }

    #[track_caller]
    pub fn see_no(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}` go"), |pty| !pty.screen().contains(text))
    }

    /// Reads its output to the end, and returns its exit code.
    pub fn finish(&mut self) -> u32 {
        let deadline = Instant::now() + PATIENCE;
        while let Ok(chunk) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            self.take(&chunk);
        }
        super::eventually(|| self.child.try_wait().unwrap().ok_or_else(|| "it is still running".into())).exit_code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// What the program costs, on Linux.
impl Pty {
    /// Lets it run, for a benchmark.
    pub fn run_for(&mut self, span: Duration) {
        let end = Instant::now() + span;
        while let Ok(chunk) = self.output.recv_timeout(end.saturating_duration_since(Instant::now())) {
            self.take(&chunk);
        }
    }

    pub fn resident_mib(&self) -> f64 {
        self.memory_mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> f64 {
        self.memory_mib("VmHWM:")
    }

    fn memory_mib(&self, key: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }

    /// The percentage of one core that it uses over `span`.
    pub fn cpu_over(&mut self, span: Duration) -> f64 {
        let before = cpu_seconds(self.pid());
        self.run_for(span);
        (cpu_seconds(self.pid()) - before) * 100.0 / span.as_secs_f64()
    }
}

/// The user and system time of a process, on Linux.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.split(' ').skip(13).take(2).flat_map(str::parse::<f64>).sum::<f64>() / 100.0
}
