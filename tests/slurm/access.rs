//! Getting in: Slurm as the default, and over ssh.

use crate::support::binary::Operator;
use crate::support::slurm_lab::SlurmLab;
use crate::support::{assert_has, until_equal};

#[test]
fn slurm_on_the_path_is_the_default_for_reading_and_ssh_needs_one_login() {
    let lab = SlurmLab::up("");
    let job = lab.running_job("--name \"it's; \\$(touch pwned)\"");
    let unnamed = Operator::new().with("PATH", &lab.search_path());
    assert_eq!(unnamed.rows("get jobs", "id"), [job.as_str()]);
    unnamed.open("").see("Slurm 22.05");
    for line in
        [&format!("job kill {job} --yes"), "node drain cpu1 --yes", "partition stop batch --yes", "submit -- true"]
    {
        unnamed.fails(line, &["--url slurm:"]);
    }
    Operator::of("slurm:").fails("get jobs", &["not on the PATH"]);
    lab.admin().fails("get jobs --user bob", &["Unix user"]);

    // The login's own variables and greeting change nothing, and this machine has no Slurm.
    let ssh_folder = lab.run("ssh");
    let scratch = tempfile::tempdir().unwrap();
    let remote = Operator::new()
        .with("PATH", &format!("{ssh_folder}:/usr/bin:/bin"))
        .with("TMPDIR", scratch.path().to_str().unwrap());
    remote.configure("default_context = 'hpc'\n[contexts.hpc]\nurl = 'slurm://alice@lab'\n");
    let logins = || std::fs::read_to_string(lab.path("ssh/logins")).unwrap().lines().count();
    assert_eq!(remote.rows("get jobs", "id user"), [format!("{job} alice")]);
    assert_eq!(logins(), 1);
    assert_has(&remote.ok("doctor"), &["ok    ssh", "ok    controller", "alice may act"]);
    let hostile = "a'b\"; touch pwned `touch pwned` $(touch pwned)";
    let quoted = shlex::try_quote(hostile).unwrap();
    let submitted = remote.ok(&format!("submit --name {quoted} --env A=b --shell -- 'echo $A $PWD'")).trim().to_owned();
    remote.ok(&format!("wait {submitted}"));
    assert_eq!(remote.ok(&format!("logs {submitted}")), format!("b {}\n", lab.path("home/alice").display()));
    assert_eq!(lab.field(&submitted, "Name"), hostile);
    remote.ok(&format!("job kill {job} --yes"));
    assert!(!lab.path("home/alice/pwned").exists());

    let mut console = remote.open("attach");
    console.see("as alice").see("4 nodes").signal(rustix::process::Signal::KILL);
    until_equal(|| std::fs::read_dir(scratch.path()).unwrap().count(), &0);
    remote.fails("get jobs --url slurm://bob@lab", &["ssh to bob@lab failed", "Permission denied"]);
}
