//! A real Slurm cluster on loopback, from `tests/slurm-lab`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::binary::{BINARY, Operator};
use super::lab::output;
use super::until_equal;

pub const SLURM_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slurm-lab/slurm-lab");
/// Debian's suites, which have Slurm 20.11, 22.05, 24.11 and the latest release.
pub const SUITES: [&str; 4] = ["bullseye", "bookworm", "trixie", "forky"];

pub struct SlurmLab {
    folder: tempfile::TempDir,
}

impl SlurmLab {
    pub fn up(options: &str) -> Self {
        // Every user of the lab must be able to enter its folder.
        let lab = Self { folder: tempfile::tempdir_in("/tmp").unwrap() };
        lab.run(&format!("up {options}"));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        output(Command::new(SLURM_SCRIPT).arg(self.folder.path()).args(shlex::split(line).unwrap()))
    }

    /// A `PATH` that has the lab's commands.
    pub fn search_path(&self) -> String {
        format!("{}:/usr/bin:/bin", self.path("bin").display())
    }

    /// Runs a line of Slurm's own commands as root.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        output(Command::new("/bin/sh").args(["-ec", line]).env("PATH", self.search_path()))
    }

    /// Submits a job that sleeps, and returns its id.
    #[track_caller]
    pub fn job(&self, options: &str) -> String {
        self.run(&format!("job {options}"))
    }

    #[track_caller]
    pub fn running_job(&self, options: &str) -> String {
        let job = self.job(options);
        self.await_field(&job, "State", "RUNNING");
        job
    }

    /// What `squeue` says about each row of a job, in order.
    pub fn field(&self, job: &str, field: &str) -> String {
        let mut rows: Vec<_> =
            self.shell(&format!("squeue -h -t all -j '{job}' -O {field}:")).lines().map(str::to_owned).collect();
        rows.sort();
        rows.join(" ")
    }

    #[track_caller]
    pub fn await_field(&self, job: &str, field: &str, value: &str) {
        until_equal(|| self.field(job, field), &value);
    }

    pub fn node(&self, name: &str, field: &str) -> String {
        self.shell(&format!("sinfo -h -N -p low -n {name} -O {field}:"))
    }

    /// Cancels every job, and waits until the nodes are empty.
    pub fn clear(&self) {
        self.shell("squeue -h -o %F | sort -u | xargs -r scancel");
        until_equal(|| self.shell("squeue -h"), &"");
    }

    pub fn admin(&self) -> Operator {
        Operator::of("slurm:").with("PATH", &self.search_path())
    }

    /// An operator who is one of the lab's users, and works in that user's home folder.
    pub fn user(&self, name: &str) -> Operator {
        // The checkout may be closed to other users.
        let binary = self.path("schedtop");
        if !binary.exists() && std::fs::hard_link(BINARY, &binary).is_err() {
            std::fs::copy(BINARY, &binary).unwrap();
        }
        let mut operator = Operator::of("slurm:").with("PATH", &std::env::var("PATH").unwrap());
        let text = |path: &Path| path.to_str().unwrap().to_owned();
        operator.launcher =
            vec![SLURM_SCRIPT.into(), text(self.folder.path()), "as".into(), name.into(), text(&binary)];
        operator
    }
}

impl Drop for SlurmLab {
    fn drop(&mut self) {
        let _ = Command::new(SLURM_SCRIPT).arg(self.folder.path()).arg("down").output();
    }
}
