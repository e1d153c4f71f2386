//! Keeps one ssh connection to a login node, and runs every command through it.

use std::ffi::OsString;
use std::fmt::Display;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use super::error::last_words;
use super::{IGNORED_VARIABLES, OUTPUT_SETTINGS, SlurmError};

/// Printed before a command's output, because a login script can print something first.
const START_MARK: &str = "schedtop-output-follows";
/// How long a login may take while somebody can be typing a password or a second factor.
const LOGIN_TIMEOUT: Duration = Duration::from_mins(3);
/// The exit codes of ssh itself, and of a shell that finds no such program.
const SSH_FAILED: i32 = 255;
const NOT_FOUND: i32 = 127;

/// A connection that is opened when it is first needed, and again after it has broken.
pub struct SshConnection {
    destination: String,
    port: Option<u16>,
    timeout: Duration,
    master: Mutex<Option<ControlMaster>>,
}

/// The ssh process that holds the connection. Its remote command reads our pipe, so it ends with us however we end.
struct ControlMaster {
    process: Child,
    socket: PathBuf,
}

impl SshConnection {
    pub fn new(destination: String, port: Option<u16>, timeout: Duration) -> Self {
        Self { destination, port, timeout, master: Mutex::default() }
    }

    fn error(&self, message: impl Display) -> SlurmError {
        SlurmError::Ssh { host: self.destination.as_str().into(), message: message.to_string().into() }
    }

    /// The socket of the running connection.
    pub async fn socket(&self) -> Result<PathBuf, SlurmError> {
        let mut master = self.master.lock().await;
        master.take_if(|master| !matches!(master.process.try_wait(), Ok(None)));
        let running = match master.take() {
            Some(running) => running,
            None => self.log_in().await?,
        };
        Ok(master.insert(running).socket.clone())
    }

    async fn log_in(&self) -> Result<ControlMaster, SlurmError> {
        // A question from ssh would be drawn over the console, and would take its keys.
        let may_ask = !crossterm::terminal::is_raw_mode_enabled().unwrap_or(true);
        let folder =
            tempfile::Builder::new().prefix("schedtop-ssh-").tempdir().map_err(|error| self.error(error))?.keep();
        let socket = folder.join("socket");
        let mut command = Command::new("sh");
        // The shell outlives ssh, and removes the folder even if we have been killed.
        command.args(["-c", r#"trap 'rmdir "$0"' EXIT; trap : HUP INT TERM; ssh "$@""#]).arg(&folder);
        command.args([
            "-TC",
            "-oControlMaster=yes",
            "-oControlPersist=no",
            "-oServerAliveInterval=15",
            "-oRemoteCommand=none",
        ]);
        command
            .arg(format!("-oConnectTimeout={}", self.timeout.as_secs().max(1)))
            .args((!may_ask).then_some("-oBatchMode=yes"));
        command.args(self.port.map(|port| format!("-p{port}"))).arg("-S").arg(&socket);
        command.args(["--", &self.destination, &format!("echo {START_MARK}; exec cat")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().map_err(|error| self.error(error))?;
        let mut lines =
            BufReader::new(process.stdout.take().ok_or_else(|| self.error("it has no output"))?).split(b'\n');
        let logged_in = async {
            while let Ok(Some(line)) = lines.next_segment().await {
                if line.ends_with(START_MARK.as_bytes()) {
                    return true;
                }
            }
            false
        };
        match tokio::time::timeout(if may_ask { LOGIN_TIMEOUT } else { self.timeout }, logged_in).await {
            Ok(true) => Ok(ControlMaster { process, socket }),
            Ok(false) => {
                let said = process.wait_with_output().await.ok().and_then(|output| last_words(&output.stderr));
                Err(self.error(said.unwrap_or_else(|| "the connection was closed".into()).raw()))
            }
            Err(_) => Err(self.error("the login took too long")),
        }
    }

    /// The command that runs `words` on the login node. The user's shell there parses it again, so each word is quoted.
    pub async fn command(&self, words: &[OsString]) -> Result<Command, SlurmError> {
        let settings: Vec<_> = OUTPUT_SETTINGS.iter().map(|(name, value)| format!("{name}={value}")).collect();
        // A job would inherit the settings for output.
        let exports = if words.first().is_some_and(|program| program == "sbatch") {
            String::new()
        } else {
            format!("export {};", settings.join(" "))
        };
        let script = format!(
            r#"unset $(env | grep -E -o '^({})[A-Z0-9_]*'); {exports} echo {START_MARK}; exec "$@""#,
            IGNORED_VARIABLES.join("|")
        );
        let all_words =
            ["sh", "-c", &script, "sh"].map(str::as_bytes).into_iter().chain(words.iter().map(|word| word.as_bytes()));
        let line = shlex::bytes::try_join(all_words).map_err(|error| self.error(error))?;
        let mut command = Command::new("ssh");
        // With no master, ssh would otherwise log in afresh for each command.
        command.args([
            "-T",
            "-oControlMaster=no",
            "-oBatchMode=yes",
            "-oProxyCommand=false",
            "-oRemoteCommand=none",
            "-S",
        ]);
        command.arg(self.socket().await?).args(["--", &self.destination]).arg(OsString::from_vec(line));
        Ok(command)
    }

    /// What `program` has printed, given the `output` of an ssh that got as far as starting it.
    pub fn result(&self, program: &str, output: Output) -> Result<Vec<u8>, SlurmError> {
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(NOT_FOUND) => {
                Err(SlurmError::NotInstalledThere { program: program.into(), host: self.destination.as_str().into() })
            }
            Some(SSH_FAILED) => Err(self.failure(&output)),
            _ => Err(SlurmError::of_output(program, &output)),
        }
    }

    /// The error for an `output` that shows a failure of ssh itself.
    pub fn failure(&self, output: &Output) -> SlurmError {
        self.error(last_words(&output.stderr).unwrap_or_else(|| "the connection was lost".into()).raw())
    }
}

/// Removes what the login has printed before the command started. Returns false if the command has not started yet.
pub fn remove_login_output(output: &mut Vec<u8>) -> bool {
    let mark = format!("{START_MARK}\n");
    memchr::memmem::find(output, mark.as_bytes()).map(|start| output.drain(..start + mark.len())).is_some()
}
