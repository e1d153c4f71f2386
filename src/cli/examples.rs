//! The examples at the end of `--help` and of the man pages. Two or more spaces separate a command from its
//! description.

pub const ALL: &str = "\
Examples:
  schedtop demo                              open the console on a simulated cluster
  schedtop attach http://rm:8088             open the console on a YARN cluster
  schedtop attach slurm:                     open the console on a Slurm login node
  schedtop why                               explain every waiting application
  schedtop get apps --filter 'queue=etl mem>4GiB' -o json
  schedtop node drain w-104 --deadline 10m --wait
  schedtop lint capacity-scheduler.xml       check the file, and print each queue's share";

pub const ATTACH: &str = "\
Examples:
  schedtop attach http://rm1:8088,http://rm2:8088
  schedtop attach slurm://alice@login --me
  schedtop attach prod --read-only           use a context from the settings file
  schedtop attach --hadoop-conf /etc/hadoop/conf";

pub const DEMO: &str = "\
Examples:
  schedtop demo
  schedtop demo preemption --theme light
  schedtop demo --scheduler-config capacity-scheduler.xml
  schedtop demo --trace jobs.json --nodes 40";

pub const GET: &str = "\
Examples:
  schedtop get nodes --filter state=unhealthy
  schedtop get apps --filter 'queue=etl mem>4GiB' -o json
  schedtop get queues -o csv
  schedtop get apps --since 12h --filter state=failed
  schedtop get usage --since 7d --by queue";

pub const WHY: &str = "\
Examples:
  schedtop why
  schedtop why application_1800000000000_0042 -o json";

pub const LOGS: &str = "\
Examples:
  schedtop logs container_1800000000000_0042_01_000002 --file stderr --follow
  schedtop logs application_1800000000000_0042 --list
  schedtop logs application_1800000000000_0042 --grep OutOfMemoryError
  schedtop logs application_1800000000000_0042 --all --whole > app.log";

pub const NODE: &str = "\
Examples:
  schedtop node drain w-104 --deadline 10m --wait
  schedtop node disable w-104 w-105 --reason 'bad disks' --dry-run
  schedtop node enable w-104";

pub const TASK: &str = "\
Examples:
  schedtop task preempt container_1800000000000_0042_01_000002 --dry-run";

pub const APP: &str = "\
Examples:
  schedtop app move application_1800000000000_0042 root.adhoc
  schedtop app kill application_1800000000000_0042 --yes
  schedtop app kill --filter 'queue=adhoc idle>2h' --dry-run";

pub const QUEUE: &str = "\
Examples:
  schedtop queue stop root.adhoc
  schedtop queue set root.etl --capacity 60 --sibling root.adhoc=20 --dry-run";

pub const REPORT: &str = "\
Examples:
  schedtop report > incident.md
  schedtop report --since 12h > handover.md
  schedtop report --recording night.rec --at +90s";

pub const SIMULATE: &str = "\
Examples:
  schedtop simulate preemption --events
  schedtop simulate --trace jobs.json --scheduler-config fair-scheduler.xml --nodes 40
  schedtop simulate --trace night.rec --scheduler-config new.xml --against recorded
  schedtop simulate --trace night.rec --lose-nodes 10";

pub const LINT: &str = "\
Examples:
  schedtop lint capacity-scheduler.xml --nodes 40 --node-mb 131072 --node-vcores 32
  schedtop lint --hadoop-conf /etc/hadoop/conf      check the file that this cluster uses
  schedtop lint fair-scheduler.xml -o json

The exit code is 1 if a ResourceManager would refuse to start with the file, and 0 otherwise.";

pub const LOCAL: &str = "\
Examples:
  schedtop local --slots 4";

pub const SERVE: &str = "\
Examples:
  schedtop serve --slots 8
  schedtop serve --demo tour --listen 127.0.0.1:7070";

pub const WAIT: &str = "\
Examples:
  schedtop wait $(schedtop submit -- make test)";

pub const COMPLETIONS: &str = "\
Examples:
  schedtop completions bash > ~/.local/share/bash-completion/completions/schedtop
  schedtop completions fish > ~/.config/fish/completions/schedtop.fish";

pub const MAN: &str = "\
Examples:
  schedtop man | man -l -
  schedtop man ~/.local/share/man/man1";

pub const RECORD: &str = "\
Examples:
  schedtop record incident.rec --for 10m
  schedtop record prod.rec --rotate-age 6h --rotate-size 200MB --keep 28
  schedtop record storm.rec --demo storm --for 1m";

pub const REPLAY: &str = "\
Examples:
  schedtop replay incident.rec
  schedtop replay prod*.rec --at 03:10 --speed 10
  schedtop replay hadoop-yarn-resourcemanager-*.log* --at 03:12
  schedtop replay --follow syslog_dag_1_0001_1";

pub const SUBMIT: &str = "\
Examples:
  schedtop submit -- make -j4 test
  schedtop submit --count 100 --shell -- './train --seed $SCHEDTOP_INDEX'
  schedtop wait $(schedtop submit --from commands.txt)";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::super::CommandLine;

    #[test]
    fn every_example_is_a_valid_command_line() {
        let all = CommandLine::command();
        let texts: Vec<_> = all.get_subcommands().chain([&all]).filter_map(clap::Command::get_after_help).collect();
        assert!(texts.len() > 10);
        for text in texts.iter().map(ToString::to_string) {
            for line in text.lines().filter_map(|line| line.strip_prefix("  schedtop")) {
                let command = ["  ", " > ", " | "].iter().fold(line, |rest, end| rest.split(end).next().unwrap());
                let command = command.split_once("$(").map_or(command.into(), |(start, _)| format!("{start} output"));
                let words = shlex::split(&format!("schedtop{command}")).unwrap();
                assert_eq!(CommandLine::try_parse_from(words).err().map(|error| error.to_string()), None, "{line}");
            }
        }
    }
}
