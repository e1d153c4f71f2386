"""The Java programs that drive YARN's classes directly. Each takes the place of this process."""

from __future__ import annotations

import argparse
import os

from .lab import LOG4J, QUICK_START, Lab
from .system import fresh, write_xml


def become(command: list[str]) -> None:
    os.execvp(command[0], command)


def java(lab: Lab, args: argparse.Namespace) -> None:
    become([*lab.java(args.main, "-Xmx512m", QUICK_START, log="WARN"), *args.words])


def yarn(lab: Lab, args: argparse.Namespace) -> None:
    become(lab.tool(*args.words))


def rate(lab: Lab, args: argparse.Namespace) -> None:
    lab.state.setdefault("version", args.hadoop)
    (lab.root / "rate").mkdir(parents=True, exist_ok=True)
    (lab.root / "rate" / "log4j.properties").write_text(LOG4J)
    words = [lab.root / "rate", args.scheduler, args.nodes, args.queues, args.apps, args.tasks]
    become([*lab.java("Rate", "-Xms4g", "-Xmx4g", conf="rate", log="ERROR"), *map(str, words)])


def verdict(lab: Lab, args: argparse.Namespace) -> None:
    lab.state.setdefault("version", args.hadoop)
    (fresh(lab.root / "verdict") / "log4j.properties").write_text(LOG4J)
    become([*lab.java("Verdict", QUICK_START, conf="verdict", log="OFF"), *args.folders])


def run_stepped(lab: Lab, version: str, main: str, runs: int) -> None:
    """Runs a program that steps a ResourceManager of its own through each case on standard input."""
    lab.state.setdefault("version", version)
    home = fresh(lab.root / "stepped")
    (home / "log4j.properties").write_text(LOG4J)
    write_xml(home / "capacity-scheduler.xml", {})
    become([*lab.java(main, "-Xmx2g", QUICK_START, conf="stepped", log="FATAL"), str(home), str(runs)])


def settle(lab: Lab, args: argparse.Namespace) -> None:
    run_stepped(lab, args.hadoop, "Settle", args.orders)


def step(lab: Lab, args: argparse.Namespace) -> None:
    run_stepped(lab, args.hadoop, "Sequence", args.runs)
