"""Starts, fails over and ends a cluster."""

from __future__ import annotations

import argparse
import getpass
import os
import shutil
import sys
from functools import partial
from pathlib import Path

from . import manager_logs, mapreduce, timeline
from .lab import LOG4J, QUICK_START, SERVER, Lab
from .queues import FAIR, LABEL, SCHEDULERS, capacity_settings
from .security import REALM, set_up_kerberos, set_up_tls
from .system import Settings, free_port, fresh, kill, pairs, run, wait, write_xml


def site_settings(lab: Lab, args: argparse.Namespace) -> Settings:
    preemption = "yarn.resourcemanager.monitor.capacity.preemption"
    preempts = not args.no_preemption
    store = fresh(lab.root / "rm-store")
    (lab.root / "excluded").write_text("")
    site: Settings = {
        "yarn.resourcemanager.scheduler.class": f"{SERVER}.resourcemanager.scheduler.{SCHEDULERS[args.scheduler]}",
        "yarn.cluster.max-application-priority": 10,
        "yarn.node-labels.fs-store.root-dir": f"file://{store}/labels",
        "yarn.node-attribute.fs-store.root-dir": f"file://{store}/attributes",
        "yarn.resourcemanager.nodes.exclude-path": lab.root / "excluded",
        "yarn.resourcemanager.connect.retry-interval.ms": 500,
        "yarn.resourcemanager.scheduler.monitor.enable": str(preempts and args.scheduler == "capacity").lower(),
        f"{preemption}.monitoring_interval": 1000,
        f"{preemption}.max_wait_before_kill": 3000,
        f"{preemption}.total_preemption_per_round": 1,
        f"{preemption}.natural_termination_factor": 1,
        "yarn.scheduler.fair.preemption": str(preempts).lower(),
        "yarn.scheduler.fair.waitTimeBeforeKill": 3000,
        "yarn.nodemanager.resource.memory-mb": args.node_mb,
        "yarn.nodemanager.resource.cpu-vcores": 8,
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.pmem-check-enabled": "false",
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        "yarn.nodemanager.disk-health-checker.interval-ms": 2000,
    }
    if args.label:
        site["yarn.node-labels.enabled"] = "true"
    if args.acls:
        site |= {"yarn.acl.enable": "true", "yarn.admin.acl": f"yarn,{getpass.getuser()}"}
    if args.mutable:
        site["yarn.scheduler.configuration.store.class"] = "memory"
    if args.mapreduce:
        site |= mapreduce.set_up(lab)
    if args.timeline:
        site |= timeline.set_up(lab)
    if args.memory_limits:
        site |= {
            "yarn.nodemanager.pmem-check-enabled": "true",
            # From 3.2 on, the default leaves the limit to cgroups, even where there are none.
            "yarn.nodemanager.resource.memory.enforced": "false",
            "yarn.nodemanager.container-metrics.period-ms": 5000,
        }
    if args.ha:
        site |= {
            "yarn.resourcemanager.ha.enabled": "true",
            "yarn.resourcemanager.ha.rm-ids": "rm1,rm2",
            "yarn.resourcemanager.ha.automatic-failover.enabled": "false",
            "yarn.resourcemanager.cluster-id": "lab",
            "yarn.resourcemanager.recovery.enabled": "true",
            "yarn.resourcemanager.store.class": f"{SERVER}.resourcemanager.recovery.FileSystemRMStateStore",
            "yarn.resourcemanager.fs.state-store.uri": f"file://{store}/state",
        }
    if args.tls:
        site["yarn.http.policy"] = "HTTPS_ONLY"
    if args.kerberos:  # These count only with `--core hadoop.security.authentication=kerberos`.
        for daemon in ("resourcemanager", "nodemanager"):
            site |= {f"yarn.{daemon}.principal": f"yarn/localhost@{REALM}", f"yarn.{daemon}.keytab": lab.root / "krb5/keytab"}
    scheme, web = ("https", "webapp.https.") if args.tls else ("http", "webapp.")
    for suffix in [".rm1", ".rm2"] if args.ha else [""]:
        site[f"yarn.resourcemanager.hostname{suffix}"] = "127.0.0.1"
        for service in ("", "scheduler.", "resource-tracker.", "admin.", web):
            site[f"yarn.resourcemanager.{service}address{suffix}"] = f"127.0.0.1:{free_port()}"
        lab.state["urls"].append(f"{scheme}://" + site[f"yarn.resourcemanager.{web}address{suffix}"])
    return site | pairs(args.set)


def up(lab: Lab, args: argparse.Namespace) -> None:
    if lab.state.get("pids"):
        sys.exit(f"yarn-lab: {lab.root} is up already; run `down` first")
    lab.state = {"version": args.hadoop, "urls": [], "pids": {}, "commands": {}, "mapreduce": args.mapreduce}
    conf = lab.root / "conf"
    site = site_settings(lab, args)
    write_xml(conf / "yarn-site.xml", site)
    hosts = [f"127.0.0.{i + 1}" for i in range(args.nodes + 1)]
    if args.tls:
        set_up_tls(lab, hosts)
    core = {"hadoop.tmp.dir": lab.root / "tmp"} | (set_up_kerberos(lab, hosts) if args.kerberos else {})
    write_xml(conf / "core-site.xml", core | pairs(args.core))
    write_xml(conf / "capacity-scheduler.xml", capacity_settings(args))
    (conf / "fair-scheduler.xml").write_text(FAIR)
    (conf / "log4j.properties").write_text(LOG4J)
    if args.config:
        shutil.copyfile(args.config, conf / f"{args.scheduler}-scheduler.xml")

    for name in ["rm1", "rm2"] if args.ha else ["rm"]:
        write_xml(lab.root / name / "yarn-site.xml", site | ({"yarn.resourcemanager.ha.id": name} if args.ha else {}))
        flags = ["-Xmx6g"] if args.full_jit else ["-Xmx3g", QUICK_START]
        flags += manager_logs.set_up(lab, name, args) if args.stock_logs else []
        lab.state["commands"][name] = lab.java(f"{SERVER}.resourcemanager.ResourceManager", *flags, conf=name)
    for i in range(1, args.nodes + 1):
        name, host = f"nm{i}", hosts[i]
        own: Settings = {"hostname": host, "local-dirs": lab.root / name / "local", "log-dirs": lab.root / name / "logs"}
        own |= {f"{service}address": f"{host}:{free_port()}" for service in ("", "localizer.", "webapp.", "webapp.https.")}
        write_xml(lab.root / name / "yarn-site.xml", site | {f"yarn.nodemanager.{k}": v for k, v in own.items()})
        lab.state["commands"][name] = lab.java(f"{SERVER}.nodemanager.NodeManager", "-Xmx256m", QUICK_START, conf=name)
    for name in lab.state["commands"]:
        if name not in lab.state["pids"]:
            lab.start(name)

    if args.ha:
        wait("the ResourceManagers", lambda: all(map(lab.ha_state, lab.state["urls"])))
        lab.promote("rm1")
    wait("the nodes", lambda: lab.metric("activeNodes") >= args.nodes)
    for server in {"history", "timeline"} & lab.state.keys():
        ask = partial(run, "curl", "-qsSf", "-m30", "--noproxy", "*", f"{lab.state[server]}/ws/v1/{server}")
        wait(f"the {server} server", ask)
    if args.label:
        label = LABEL if args.label == "exclusive" else f"{LABEL}(exclusive=false)"
        run(*lab.tool("rmadmin", "-addToClusterNodeLabels", label))
        run(*lab.tool("rmadmin", "-replaceLabelsOnNode", f"{hosts[-1]}={LABEL}"))
    print("\n".join(lab.state["urls"]))


def failover(lab: Lab, args: argparse.Namespace) -> None:
    if "rm2" not in lab.state.get("commands", {}):
        sys.exit("yarn-lab: failover needs a cluster started with `up --ha`")
    urls = {name: url for name, url in zip(["rm1", "rm2"], lab.state["urls"]) if name in lab.state["pids"]}
    wait("the ResourceManagers", lambda: all(map(lab.ha_state, urls.values())))
    named = {lab.ha_state(url): name for name, url in urls.items()}
    if "STANDBY" not in named:
        sys.exit("yarn-lab: there is no standby; `start` the stopped ResourceManager first")
    if "ACTIVE" in named and args.kill:
        lab.stop(named["ACTIVE"])
    elif "ACTIVE" in named:
        run(*lab.tool("rmadmin", "-transitionToStandby", named["ACTIVE"]))
    lab.promote(named["STANDBY"])
    print(urls[named["STANDBY"]])


def start(lab: Lab, args: argparse.Namespace) -> None:
    if args.name in lab.state["pids"]:  # Otherwise `down` would lose track of the first one.
        lab.stop(args.name)
    lab.start(args.name)


def down(lab: Lab, _: argparse.Namespace) -> None:
    for name in list(lab.state.get("pids", {})):
        lab.stop(name)
    # Containers outlive their NodeManager. They are the processes working inside its folders.
    for cwd in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if os.readlink(cwd).startswith(f"{lab.root}/nm") and "/appcache/" in os.readlink(cwd):
                kill(int(cwd.parent.name))
        except OSError:
            continue
