"""Work for a cluster: apps whose tasks sleep, and the clients of real jobs."""

from __future__ import annotations

import argparse
import re
import secrets

from .lab import QUICK_START, Lab
from .system import wait


def job(lab: Lab, args: argparse.Namespace) -> None:
    print(submit(lab, args))


def submit(lab: Lab, args: argparse.Namespace) -> str:
    java = lab.java("Master", "-Xmx96m", QUICK_START, f"-Dlab.obey={args.obey}", log="WARN")
    words = [*java, args.tasks, args.mb, args.vcores, args.secs, args.label]
    master = " ".join(f"'{word}'" for word in words if word is not None) + " ><LOG_DIR>/stdout 2><LOG_DIR>/stderr"
    app = lab.api("/apps/new-application", args.user, "POST")["application-id"]
    launch: dict[str, object] = {"commands": {"command": args.command or (master if args.tasks else f"sleep {args.secs}")}}
    if args.file:
        resource = {"resource": args.file, "type": "FILE", "visibility": "APPLICATION", "size": 1, "timestamp": 1}
        launch["local-resources"] = {"entry": [{"key": "input", "value": resource}]}
    lab.api("/apps", args.user, "POST", {
        "application-id": app,
        "application-name": args.name,
        "application-type": args.type,
        "queue": args.queue,
        "priority": args.priority,
        "max-app-attempts": args.attempts,
        "resource": {"memory": args.am_mb, "vCores": 1},
        "am-container-spec": launch,
        # Hadoop 2.7 cannot parse an empty list.
        **({"application-tags": {"tag": args.tag}} if args.tag else {}),
    })
    return str(app)


def swarm(lab: Lab, args: argparse.Namespace) -> None:
    words = [args.nodes, args.apps, args.tasks, args.beat_ms, args.queues]
    lab.state["commands"]["swarm"] = [*lab.java("Swarm", "-Xmx2g", "-Xss256k", log="WARN"), *map(str, words)]
    (lab.root / "swarm.log").unlink(missing_ok=True)  # An earlier swarm's would say that this one is ready.
    lab.start("swarm")
    wait("the swarm", lambda: "swarm ready" in (lab.root / "swarm.log").read_text(), 550)


def run_client(lab: Lab, kind: str, command: list[str], env: dict[str, str]) -> None:
    """Start a job's client, which stays until `down`, and print the id of the app once it has been submitted."""
    name = f"{kind}-{secrets.token_hex(3)}"
    lab.state["commands"][name] = command
    lab.start(name, env | {"HADOOP_CONF_DIR": f"{lab.root}/conf"})

    def submitted() -> list[str]:
        return re.findall(r"Submitted application (application_\d+_\d+)", (lab.root / f"{name}.log").read_text())

    wait(f"the app; see {name}.log", submitted)
    print(submitted()[0])
