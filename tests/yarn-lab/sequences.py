#!/usr/bin/env python3
"""Prints seeded scripts of submissions, requests, heartbeats and pauses, one JSON object a line, for `yarn-lab DIR step`."""

from __future__ import annotations

import argparse
import json
from random import Random
from typing import Any

FAMILIES = ["capacity-delay", "capacity-reservation", "capacity-preemption", "capacity-labels", "capacity-intraqueue",
            "capacity-mapping", "fair-delay", "fair-reservation", "fair-preemption"]
CAPACITY = "yarn.scheduler.capacity."
MONITOR = "yarn.resourcemanager.monitor.capacity.preemption."
FAIR = "yarn.scheduler.fair."
USERS = ["ann", "bob", "cy"]
GROUPS = {"ann": ["etl", "ops"], "bob": ["web"], "cy": ["none", "web", "etl"], "d.e": ["ops", "etl"]}
Options = dict[str, tuple[float, list[Any]]]


class Sequence:
    """One cluster, and a script for it. A queue's name starts with `q`, so that the lab can vary its hash."""

    def __init__(self, family: str, seed: int) -> None:
        self.draw = Random(f"{family}-{seed}")
        self.name = f"{family}-{seed}"
        scheduler, self.mechanism = family.split("-")
        self.is_fair = scheduler == "fair"
        self.settings: dict[str, Any] = {"yarn.scheduler.maximum-allocation-mb": 16384, "yarn.scheduler.maximum-allocation-vcores": 16}
        self.allocations: str | None = None
        self.exclusive: dict[str, bool] = {}
        self.nodes: list[dict[str, Any]] = []
        self.leaves: list[str] = []
        self.steps: list[dict[str, Any]] = []
        self.apps = 0
        # The size and the strictness of each app's requests at each priority, which YARN does not let change.
        self.shapes: dict[tuple[int, int], dict[str, Any]] = {}
        getattr(self, self.mechanism)()

    def chance(self, probability: float) -> bool:
        return self.draw.random() < probability

    def some(self, options: Options, prefix: str = "") -> dict[str, Any]:
        """Each option with its probability, and then one of its values."""
        return {prefix + key: self.draw.choice(values) for key, (odds, values) in options.items() if self.chance(odds)}

    def add_nodes(self, count: int, sizes_gb: list[int], racks: int = 1, label: str = "") -> None:
        for _ in range(count):
            self.nodes.append({"mb": self.draw.choice(sizes_gb) * 1024, "vcores": 16, "rack": self.draw.randrange(racks), "label": label})

    def add_queues(self, count: int, is_nested: bool, options: Options) -> None:
        names = ["qa", "qb", "qc"][:count]
        children = {"root": names} | ({"root.qa": ["qaa", "qab"]} if is_nested else {})
        paths = [f"{parent}.{name}" for parent, below in children.items() for name in below]
        self.leaves = [path for path in paths if path not in children]
        if self.is_fair:
            def element(path: str) -> str:
                own = "".join(f"<{key}>{value}</{key}>" for key, value in self.some(options).items() if path in self.leaves)
                below = "".join(element(f"{path}.{name}") for name in children.get(path, []))
                return f'<queue name="{path.rpartition(".")[2]}">{own}{below}</queue>'

            policy = self.draw.choice(["fair", "fair", "drf"])
            self.allocations = (f"<allocations><queueMaxAMShareDefault>-1</queueMaxAMShareDefault><defaultQueueSchedulingPolicy>{policy}"
                                f"</defaultQueueSchedulingPolicy>{''.join(element(f'root.{name}') for name in names)}</allocations>")
            return
        self.settings[f"{CAPACITY}maximum-am-resource-percent"] = 1
        self.settings |= self.some({"resource-calculator": (0.25, ["org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"])}, CAPACITY)
        for parent, below in children.items():
            self.settings[f"{CAPACITY}{parent}.queues"] = ",".join(below)
            self.settings |= {f"{CAPACITY}{parent}.{name}.capacity": share for name, share in zip(below, self.percentages(len(below)))}
        for leaf in self.leaves:
            self.settings |= self.some(options, f"{CAPACITY}{leaf}.")

    def percentages(self, parts: int) -> list[int]:
        cuts = [0, *sorted(self.draw.sample(range(1, 10), parts - 1)), 10]
        return [(cuts[i + 1] - cuts[i]) * 10 for i in range(parts)]

    def submit(self, queue: str, **more: Any) -> int:
        self.steps.append({"submit": {"user": self.draw.choice(USERS), "queue": queue} | more})
        self.apps += 1
        return self.apps - 1

    def ask(self, app: int, count: int, sizes_gb: list[int], hosts: list[int] | None = None, spread: str = "anywhere") -> None:
        priority = self.draw.choice([1, 1, 2]) + {"anywhere": 0, "rack": 2, "host": 4}[spread]
        new = {"mb": self.draw.choice(sizes_gb) * 1024, "vcores": self.draw.choice([1, 1, 2]), "spread": spread}
        self.steps.append({"ask": {"app": app, "priority": priority, "count": count, "hosts": hosts or []}
                           | self.shapes.setdefault((app, priority), new)})

    def run(self, seconds: int, ending: float = 0) -> None:
        """Each second, the nodes send heartbeats in a new order. Before each, a container may end."""
        for _ in range(seconds):
            self.steps.append({"wait_ms": 1000})
            for node in self.draw.sample(range(len(self.nodes)), len(self.nodes)):
                if self.chance(ending):
                    self.steps.append({"end": {"node": node, "position": self.draw.randrange(16)}})
                self.steps.append({"heartbeat": node})

    def assign_several(self) -> None:
        self.settings |= ({f"{FAIR}assignmultiple": "true"} | self.some({"dynamic.max.assign": (0.5, ["false"])}, FAIR) if self.is_fair
                          else {f"{CAPACITY}per-node-heartbeat.maximum-offswitch-assignments": self.draw.choice([2, 8])})

    def delay(self) -> None:
        self.add_nodes(self.draw.randint(4, 9), [4, 8], racks=3)
        self.add_queues(2, False, {"weight": (0.5, [2, 3])} if self.is_fair else {"user-limit-factor": (1, [10])})
        if not self.is_fair:
            self.settings |= self.some({"node-locality-delay": (0.8, [0, 1, 2, 3, 5]), "rack-locality-additional-delay": (0.5, [0, 1, 3]),
                                        "rack-locality-full-reset": (0.3, ["false"])}, CAPACITY)
        elif self.chance(0.7):
            self.settings |= self.some({f"locality.threshold.{level}": (1, [0, 0.3, 0.5, 1]) for level in ("node", "rack")}, FAIR)
        else:  # A delay in time needs continuous scheduling, whose own passes choose among equal nodes by chance.
            self.settings |= {f"{FAIR}continuous-scheduling-enabled": "true", f"{FAIR}continuous-scheduling-sleep-ms": 10**7}
            self.settings |= self.some({f"locality-delay-{level}-ms": (1, [0, 1000, 2500]) for level in ("node", "rack")}, FAIR)
        if self.chance(0.25):
            self.assign_several()
        apps = [self.submit(self.draw.choice(self.leaves)) for _ in range(self.draw.randint(1, 3))]
        for _ in range(4):
            for _ in range(self.draw.randint(1, 3)):
                hosts = self.draw.sample(range(len(self.nodes)), self.draw.choice([0, 1, 1, 1, 2]))
                spread = self.draw.choice(["rack", "host"]) if hosts and self.chance(0.15) else "anywhere"
                self.ask(self.draw.choice(apps), self.draw.randint(1, 5), [1], hosts, spread)
            self.run(self.draw.randint(2, 6), ending=0.1)

    def reservation(self) -> None:
        self.add_nodes(self.draw.randint(2, 5), self.draw.choice([[8], [8, 16], [6, 8]]))
        limits: Options = {"user-limit-factor": (0.9, [2, 10, 10]), "maximum-capacity": (0.3, [60, 80])}
        self.add_queues(2, self.chance(0.3), {"weight": (0.5, [2, 3]), "maxResources": (0.2, ["70%"])} if self.is_fair else limits)
        self.settings |= (self.some({"reservable-nodes": (0.7, [0.3, 0.5, 1])}, FAIR) if self.is_fair
                          else self.some({"reservations-continue-look-all-nodes": (0.3, ["false"])}, CAPACITY))
        if self.chance(0.25):
            self.assign_several()
        self.ask(self.submit(self.draw.choice(self.leaves)), len(self.nodes) * self.draw.randint(2, 5), [1, 2])
        self.run(5)
        for _ in range(3):
            self.ask(self.submit(self.draw.choice(self.leaves)), self.draw.randint(1, 4), [3, 4, 5, 6])
            self.run(self.draw.randint(4, 9), ending=0.25)

    def monitor(self) -> None:
        self.settings["yarn.resourcemanager.scheduler.monitor.enable"] = "true"
        self.settings |= self.some({"monitoring_interval": (0.7, [1000, 2000]), "max_wait_before_kill": (1, [2000, 3000, 5000]),
                                    "total_preemption_per_round": (0.8, [0.2, 0.5, 1]), "max_ignored_over_capacity": (0.3, [0, 0.3]),
                                    "natural_termination_factor": (0.7, [0.5, 1])}, MONITOR)
        self.settings |= self.some({"lazy-preemption-enabled": (0.25, ["true"])}, CAPACITY)

    def fill(self, queue: str, sizes_gb: list[int], seconds: int, **more: Any) -> None:
        """Submits an app that asks for much of the cluster."""
        master = self.some({"master_mb": (0.4, [1024])})
        app = self.submit(queue, **more, **master)
        self.run(2 if master else 0)
        for _ in range(self.draw.randint(1, 2)):
            self.ask(app, self.draw.choice([2, 4, 8, 16, 24]), sizes_gb)
        self.run(seconds, ending=0.03)

    def preemption(self) -> None:
        if self.is_fair:  # Fair takes its victims from the nodes in the order of their hashes, so few nodes leave less to chance.
            self.add_nodes(self.draw.choice([1, 1, 2]), [8, 16])
            self.add_queues(self.draw.randint(2, 3), self.chance(0.2), {
                "weight": (0.5, [2, 3]), "minResources": (0.4, ["4096 mb, 2 vcores", "6144 mb, 0 vcores"]),
                "minSharePreemptionTimeout": (0.6, [1, 3]), "fairSharePreemptionTimeout": (0.8, [0, 2, 4]),
                "fairSharePreemptionThreshold": (0.6, [0.8, 1]), "allowPreemptionFrom": (0.1, ["false"])})
            self.settings[f"{FAIR}preemption"] = "true"
            self.settings |= self.some({"waitTimeBeforeKill": (1, [1200, 3200]), "waitTimeBeforeNextStarvationCheck": (1, [0, 2000]),
                                        "preemption.cluster-utilization-threshold": (0.5, [0.3, 0.6])}, FAIR)
        else:
            self.add_nodes(self.draw.randint(2, 4), [8])
            self.add_queues(self.draw.randint(2, 3), self.chance(0.3), {
                "user-limit-factor": (0.9, [10]), "disable_preemption": (0.1, ["true"]), "ordering-policy": (0.25, ["fair"]),
                "maximum-capacity": (0.15, [80])})
            self.monitor()
        if self.chance(0.5):
            self.assign_several()
        sizes = self.draw.choice([[1], [1], [1, 2], [1, 2, 4]])
        for queue in self.draw.sample(self.leaves, len(self.leaves)) + [self.draw.choice(self.leaves)]:
            self.fill(queue, sizes, self.draw.randint(8, 16))

    def labels(self) -> None:
        self.settings["yarn.node-labels.enabled"] = "true"
        self.exclusive = {label: self.chance(0.35) for label in ["x", "y"][:self.draw.randint(1, 2)]}
        for label in ["", *self.exclusive]:
            self.add_nodes(self.draw.randint(1, 3), [4, 8], label=label)
        self.add_queues(self.draw.randint(2, 3), False, {"user-limit-factor": (0.8, [2, 10]), "maximum-capacity": (0.2, [60, 80])})
        access = {label: self.draw.sample(self.leaves, self.draw.randint(1, 2)) for label in self.exclusive}
        for label, queues in access.items():
            self.settings[f"{CAPACITY}root.accessible-node-labels.{label}.capacity"] = 100
            for queue, share in zip(queues, self.percentages(len(queues))):
                prefix = f"{CAPACITY}{queue}.accessible-node-labels.{label}."
                self.settings |= {f"{prefix}capacity": share} | self.some({"maximum-capacity": (0.2, [90])}, prefix)
        own_labels = {queue: [label for label, queues in access.items() if queue in queues] for queue in self.leaves}
        self.settings |= {f"{CAPACITY}{queue}.accessible-node-labels": ",".join(own) or " " for queue, own in own_labels.items()}
        if self.chance(0.4):
            self.monitor()
        sizes = self.draw.choice([[1], [1], [1, 2], [1, 3]])
        for _ in range(4):
            queue = self.draw.choice(self.leaves)
            self.fill(queue, sizes, self.draw.randint(3, 9), label=self.draw.choice(["", *own_labels[queue]]))

    def intraqueue(self) -> None:
        self.add_nodes(self.draw.randint(2, 4), [8])
        self.add_queues(self.draw.choice([1, 1, 2]), False, {
            "user-limit-factor": (0.7, [10]), "minimum-user-limit-percent": (0.7, [25, 50]), "ordering-policy": (0.25, ["fair"]),
            "intra-queue-preemption.disable_preemption": (0.1, ["true"])})
        self.monitor()
        self.settings |= {"yarn.cluster.max-application-priority": 9, f"{MONITOR}intra-queue-preemption.enabled": "true"}
        self.settings |= self.some({"max-allowable-limit": (0.6, [0.5, 1]), "minimum-threshold": (0.2, [0.1, 1.1]),
                                    "preemption-order-policy": (0.4, ["priority_first"])}, f"{MONITOR}intra-queue-preemption.")
        self.assign_several()
        sizes = self.draw.choice([[1], [1], [1, 2]])
        for _ in range(4):
            self.fill(self.draw.choice(self.leaves), sizes, self.draw.randint(6, 14), priority=self.draw.choice([0, 0, 1, 5]))

    def mapping(self) -> None:
        self.add_nodes(1, [16])
        tree = {"root": ["etl", "web", "users", "teams", "ann", *self.draw.choice([["default"], ["default"], []])],
                "root.teams": ["ops", "web"], "root.teams.ops": ["ann", "nightly"], "root.users": []}
        for parent, names in tree.items():
            self.settings[f"{CAPACITY}{parent}.queues"] = ",".join(names)
            self.settings |= {f"{CAPACITY}{parent}.{name}.capacity": "1w" for name in names}
        self.settings[f"{CAPACITY}root.users.auto-queue-creation-v2.enabled"] = "true"
        self.settings |= self.some({"queue-mappings-override.enable": (0.5, ["true"])}, CAPACITY)
        rules = [self.mapping_rule() for _ in range(self.draw.randint(2, 6))]
        self.settings |= {f"{CAPACITY}mapping-rule-format": "json", f"{CAPACITY}mapping-rule-json": json.dumps({"rules": rules})}
        for _ in range(14):
            user = self.draw.choice(list(GROUPS))
            queue = self.draw.choice(["default", "default", "default", "root.default", "etl", "web", "root.users.own", "nosuch"])
            self.submit(queue, user=user, groups=GROUPS[user], name=self.draw.choice(["nightly", "shell", "a.b"]))

    def mapping_rule(self) -> dict[str, Any]:
        subjects = [("user", name) for name in ["*", "*", "*", *GROUPS]] + [("group", "etl"), ("group", "web"), ("application", "nightly")]
        kind, matches = self.draw.choice(subjects)
        policy = self.draw.choice(["specified", "specified", "defaultQueue", "user", "user", "primaryGroup", "secondaryGroup",
                                   "primaryGroupUser", "secondaryGroupUser", "applicationName", "setDefaultQueue", "custom", "reject"])
        return {"type": kind, "matches": matches, "policy": policy} | self.some({
            "parentQueue": (0.7, ["root", "root.users", "users", "root.teams", "teams.ops"]), "create": (0.3, [True, False, False]),
            "fallbackResult": (0.5, ["skip", "reject", "placeDefault"]), "value": (1, ["root.etl", "root.users.%user", "ann"]),
            "customPlacement": (1, ["root.etl", "root.users.%primary_group.%application", "%default", "teams.%secondary_group"])})

    def to_json(self) -> str:
        settings = {key: str(value) for key, value in self.settings.items()}
        return json.dumps({"name": self.name, "mechanism": self.mechanism, "settings": settings, "allocations": self.allocations,
                           "exclusive": self.exclusive, "nodes": self.nodes, "steps": self.steps})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="how many scripts of each family")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--family", choices=FAMILIES, action="append")
    arguments = parser.parse_args()
    for name in arguments.family or FAMILIES:
        for number in range(arguments.first_seed, arguments.first_seed + arguments.count):
            print(Sequence(name, number).to_json())
