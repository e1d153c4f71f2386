"""Real MapReduce, with its shuffle service, log aggregation and the history server."""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

from .jobs import run_client
from .lab import QUICK_START, Lab
from .system import Settings, free_port, pairs, require_isolation, write_xml


def set_up(lab: Lab) -> Settings:
    """Write mapred-site.xml, add the history server, and return what yarn-site.xml needs."""
    require_isolation("MapReduce")
    history = f"127.0.0.1:{free_port()}"
    flags = " ".join([*lab.release.java_flags(), QUICK_START, "-Xmx256m"])
    java_home = Path(shutil.which(lab.release.program("javac")) or "").resolve().parent.parent
    write_xml(lab.root / "conf" / "mapred-site.xml", {
        "mapreduce.framework.name": "yarn",
        "mapreduce.shuffle.port": 0,
        "mapreduce.jobhistory.webapp.address": history,
        "mapreduce.jobhistory.address": f"127.0.0.1:{free_port()}",
        "mapreduce.jobhistory.admin.address": f"127.0.0.1:{free_port()}",
        "mapreduce.jobhistory.intermediate-done-dir": lab.root / "history/intermediate",
        "mapreduce.jobhistory.done-dir": lab.root / "history/done",
        "yarn.app.mapreduce.am.resource.mb": 1024,
        **dict.fromkeys(["yarn.app.mapreduce.am.command-opts", "mapreduce.map.java.opts", "mapreduce.reduce.java.opts"], flags),
        **dict.fromkeys(["yarn.app.mapreduce.am.env", "mapreduce.map.env", "mapreduce.reduce.env"], f"JAVA_HOME={java_home}"),
    })
    lab.state["history"] = f"http://{history}"
    lab.state["commands"]["history"] = lab.java("org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer", "-Xmx256m", QUICK_START)
    return {
        "yarn.log-aggregation-enable": "true",
        "yarn.log.server.url": f"http://{history}/jobhistory/logs",
        "yarn.nodemanager.remote-app-log-dir": lab.root / "aggregated",
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        "yarn.nodemanager.aux-services.mapreduce_shuffle.class": "org.apache.hadoop.mapred.ShuffleHandler",
        "yarn.application.classpath": lab.root / "conf",
    }


def submit(lab: Lab, args: argparse.Namespace) -> None:
    if not lab.state.get("mapreduce"):
        sys.exit("yarn-lab: this needs a cluster started with `up --mapreduce`")
    java = lab.java("SleepJob", "-Xmx128m", QUICK_START)
    settings: Settings = {
        "mapreduce.application.classpath": java[-2].replace(":", ","),
        "mapreduce.job.name": args.name,
        "mapreduce.job.queuename": args.queue,
        "mapreduce.job.maps": args.maps,
        "mapreduce.job.reduces": args.reduces,
        "mapreduce.map.memory.mb": args.mb,
        "mapreduce.map.speculative": "false",
        "mapreduce.am.max-attempts": args.attempts,
        "sleep.seconds": args.secs,
        "sleep.trouble": args.trouble,
        # Every user's files belong to the account that runs the lab, so a folder that exists already is refused.
        "yarn.app.mapreduce.am.staging-dir": lab.root / "staging" / f"mapreduce-{len(lab.state['commands'])}",
    }
    options = [f"-D{key}={value}" for key, value in (settings | pairs(args.conf)).items()]
    run_client(lab, "mapreduce", [*java, *options], {"HADOOP_USER_NAME": args.user})
