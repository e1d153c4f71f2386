"""Stages one incident, and meanwhile reads what the REST API says that each queue, node and app holds."""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import threading
import time
import urllib.request
from typing import Any

from . import cluster, jobs
from .lab import Lab
from .system import wait

Figures = dict[str, dict[str, int]]
# The name of one app imitates a line of the log.
FORGED = "x\n{now} INFO rmnode.RMNodeImpl: forged:1 Node Transitioned from RUNNING to LOST\ny"


def get(url: str, path: str) -> Any:
    request = urllib.request.Request(f"{url}/ws/v1/cluster/{path}", headers={"Accept": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as reply:
        return json.load(reply)


def queue_memory(queue: dict[str, Any], parent: str, apps: list[dict[str, Any]]) -> dict[str, int]:
    """The MiB that each leaf queue's containers hold."""
    name = queue["queueName"]
    path = name if name.startswith("root") else f"{parent}.{name}"
    children = queue.get("queues") or queue.get("childQueues")
    if children:
        return {leaf: mb for child in children["queue"] for leaf, mb in queue_memory(child, path, apps).items()}
    if "usedResources" in queue:
        return {path: queue["usedResources"]["memory"]}
    # Capacity's figure includes reservations. Its own count of those stays in the old queue when an app is moved.
    reserved = sum(max(app["reservedMB"], 0) for app in apps if app["queue"] in (name, path))
    return {path: queue["resourcesUsed"]["memory"] - reserved}


def figures(url: str) -> Figures:
    scheduler = get(url, "scheduler")["scheduler"]["schedulerInfo"]
    nodes = (get(url, "nodes?states=RUNNING")["nodes"] or {}).get("node", [])
    apps = (get(url, "apps?states=ACCEPTED,RUNNING")["apps"] or {}).get("app", [])
    return {
        "queues": queue_memory(scheduler.get("rootQueue", scheduler), "", apps),
        "nodes": {node["id"]: node["usedMemoryMB"] for node in nodes},
        "apps": {app["id"]: max(app["allocatedMB"], 0) for app in apps},
        "tasks": {app["id"]: max(app["runningContainers"], 0) for app in apps},
    }


def print_readings(urls: list[str], over: threading.Event) -> None:
    """Print each new reading that a second one confirms, with the time midway between the two."""
    printed: Figures = {}
    while not over.wait(0.2):
        # There is nothing to read during a failover.
        with contextlib.suppress(OSError, ValueError, StopIteration, KeyError):
            url = next(url for url in urls if get(url, "info")["clusterInfo"]["haState"] == "ACTIVE")
            first = figures(url)
            # A line can reach the log a moment before or after REST shows its change.
            over.wait(0.15)
            at = time.time_ns() // 1_000_000
            over.wait(0.15)
            if figures(url) == first != printed:
                print(json.dumps({"at": at} | first), file=sys.__stdout__, flush=True)
                printed = first


def stage(lab: Lab, _: argparse.Namespace) -> None:
    def submit(name: str, user: str, queue: str, tasks: int, **options: Any) -> str:
        defaults = {"priority": 0, "mb": 1024, "vcores": 1, "secs": "900", "am_mb": 1024, "label": None, "type": "LAB",
                    "attempts": 2, "command": None, "file": None, "tag": [], "obey": False}
        return jobs.submit(lab, argparse.Namespace(name=name, user=user, queue=queue, tasks=tasks, **defaults | options))

    def field(app: str, name: str) -> Any:
        return lab.api(f"/apps/{app}")["app"][name]

    def until_running(app: str, containers: int) -> None:
        wait(f"{containers} containers of {app}", lambda: field(app, "runningContainers") >= containers)

    def kill(app: str) -> None:
        lab.api(f"/apps/{app}/state", method="PUT", body={"state": "KILLED"})
        wait(f"the end of {app}", lambda: field(app, "state") == "KILLED")

    over = threading.Event()
    reader = threading.Thread(target=print_readings, args=(lab.state["urls"], over), daemon=True)
    reader.start()
    forger = submit(FORGED.format(now=time.strftime("%Y-%m-%d %H:%M:%S,999")), "eve", "default", 0, command="exit 3", attempts=1)
    brief = submit("brief", "cy", "etl", 3, secs="1,3,2")
    wait("a failure and a success", lambda: (field(forger, "state"), field(brief, "state")) == ("FAILED", "FINISHED"))
    hog = submit("shell", "bob", "adhoc", 23)
    until_running(hog, 24)
    starved = submit("nightly, part 2", "ann", "etl", 4, mb=2048)
    until_running(starved, 3)
    lab.api(f"/apps/{starved}/queue", method="PUT", body={"queue": "root.default" if is_fair(lab) else "default"})
    masters = {field(app, "amHostHttpAddress").split(":")[0] for app in (hog, starved)}
    lab.stop(next(f"nm{i}" for i in (1, 2, 3) if f"127.0.0.{i + 1}" not in masters))
    wait("the loss of a node", lambda: lab.metric("lostNodes") == 1)
    with contextlib.redirect_stdout(sys.stderr):
        cluster.failover(lab, argparse.Namespace(kill=False))
    wait("the nodes' return", lambda: lab.metric("activeNodes") == 2)
    until_running(hog, 2)
    kill(hog)
    late = submit("late", "dee", "etl", 2)
    until_running(late, 3)
    kill(starved)
    over.set()
    reader.join()


def is_fair(lab: Lab) -> bool:
    return "rootQueue" in lab.api("/scheduler")["scheduler"]["schedulerInfo"]
