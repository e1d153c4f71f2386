//! A real `schedtop serve` on loopback, and the user who started it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::binary::Operator;

pub struct Serving {
    child: Child,
    pub url: String,
    pub folder: PathBuf,
}

/// Someone who can run the usual programs.
pub fn submitter() -> Operator {
    Operator::new().with("PATH", "/usr/bin:/bin").with("USER", "ada")
}

impl Operator {
    pub fn server_folder(&self) -> PathBuf {
        self.home().join(".local/state/schedtop/server")
    }

    /// On a free port, unless `flags` name one.
    pub fn serve(&self, flags: &str) -> Serving {
        let listen = if flags.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        Serving::start(self.command(&format!("serve {listen} {flags}")), self.server_folder())
    }

    /// On a free port, after a shell has run `prelude`, such as `ulimit -n 64`.
    pub fn serve_after(&self, prelude: &str, flags: &str) -> Serving {
        Serving::start(
            self.command_after(prelude, &format!("serve --listen 127.0.0.1:0 {flags}")),
            self.server_folder(),
        )
    }

    /// Returns the app's id.
    #[track_caller]
    pub fn submit(&self, line: &str) -> String {
        self.ok(&format!("submit {line}")).trim().to_owned()
    }

    /// Empty until a task has written it.
    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.home().join(file)).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_file(&self, file: &str, lines: usize) -> String {
        super::eventually(|| {
            let text = self.read(file);
            if text.matches('\n').count() >= lines { Ok(text) } else { Err(format!("{file} holds {text:?}")) }
        })
    }
}

impl Serving {
    /// Returns once it answers.
    pub fn start(mut command: Command, folder: PathBuf) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let Some(url) = line.trim().strip_prefix("listening on ") else {
            panic!("it did not start: {}", String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr));
        };
        Self { child, url: url.to_owned(), folder }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn token(&self, file: &str) -> String {
        std::fs::read_to_string(self.folder.join(file)).unwrap().trim().to_owned()
    }

    /// Someone on another account, who has been given the token in `file`.
    pub fn guest(&self, file: &str) -> Operator {
        submitter().with("SCHEDTOP_URL", &self.url).with("SCHEDTOP_TOKEN", &self.token(file))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Its exit code, if it has one.
    pub fn end(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.child.wait().unwrap().code()
    }

    /// Sends a request such as `GET /v1`, and leaves the reply unread. `headers` are whole lines.
    pub fn send(&self, request: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        let length = if body.is_empty() { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
        stream.write_all(format!("{request} HTTP/1.0\r\n{headers}{length}\r\n{body}").as_bytes()).unwrap();
        stream
    }

    /// The status and the body.
    pub fn exchange(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        let mut reply = String::new();
        self.send(request, headers, body).read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub fn bearer(&self, file: &str) -> String {
        format!("Authorization: Bearer {}\r\n", self.token(file))
    }

    #[track_caller]
    pub fn api(&self, request: &str, body: &str) -> Value {
        let (status, reply) = self.exchange(request, &self.bearer("token"), body);
        assert!(status < 300, "{request}: {status} {reply}");
        serde_json::from_str(&reply).unwrap()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::CONT);
            self.end(Signal::TERM);
        }
    }
}

/// A process that nobody has reaped yet does not count.
pub fn is_alive(pid: &str) -> bool {
    let mut system = sysinfo::System::new().unwrap();
    let pid = sysinfo::Pid::from_u32(pid.trim().parse().unwrap());
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_some_and(|process| process.status() != sysinfo::ProcessStatus::Zombie)
}
