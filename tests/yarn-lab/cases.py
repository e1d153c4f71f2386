#!/usr/bin/env python3
"""Prints seeded queue trees with contended workloads, one JSON object a line, for `yarn-lab DIR settle`."""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass, field
from random import Random
from typing import Any

FAMILIES = ["percent", "weight", "absolute", "percent-drf", "weight-drf", "absolute-drf", "fair", "drf", "fair-fifo"]
USERS = ["ann", "bob", "cy"]
Settings = dict[str, Any]


@dataclass
class Queue:
    path: str
    children: list[Queue] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def leaves(self) -> list[Queue]:
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


class Case:
    def __init__(self, seed: int) -> None:
        self.draw = Random(seed)
        self.family = FAMILIES[seed % len(FAMILIES)]
        self.is_fair = self.family in ("fair", "drf", "fair-fifo")
        self.name = f"{self.family}-{seed}"
        self.nodes = self.draw.randint(2, 9)
        self.node_mb = self.draw.choice([8, 12, 16, 24, 32]) * 1024
        self.node_vcores = self.draw.choice([8, 12, 16, 32])
        self.mb, self.vcores = self.nodes * self.node_mb, self.nodes * self.node_vcores
        self.root = self.tree("root", 0)

    def chance(self, probability: float) -> bool:
        return self.draw.random() < probability

    def some(self, **options: tuple[float, list[Any]]) -> Settings:
        """Each option with its probability, and then one of its values."""
        return {key: self.draw.choice(values) for key, (odds, values) in options.items() if self.chance(odds)}

    def tree(self, path: str, depth: int) -> Queue:
        if depth > 0 and not self.chance([0.35, 0.15, 0][depth - 1]):
            return Queue(path)
        stem = Queue(path).name if depth else ""
        letters = self.draw.sample("abcd", self.draw.randint(2, 3 if depth else 4))
        return Queue(path, [self.tree(f"{path}.{stem}{letter}", depth + 1) for letter in letters])

    def percentages(self, parts: int) -> list[float]:
        step = self.draw.choice([2.5, 5, 10])
        cuts = [0, *sorted(self.draw.sample(range(1, int(100 / step)), parts - 1)), int(100 / step)]
        return [(cuts[i + 1] - cuts[i]) * step for i in range(parts)]

    def capacity(self) -> Settings:
        settings: Settings = {}
        if self.family.endswith("drf"):
            settings["resource-calculator"] = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
        if self.chance(0.6):
            settings["maximum-am-resource-percent"] = self.draw.choice([0.05, 0.25, 0.5, 1])
        rare = self.some(maximum_applications=(0.08, [6, 12]), reservations_continue_look_all_nodes=(0.1, ["false"]),
                         queue_mappings=(0.15, [f"u:ann:{self.draw.choice(self.root.leaves()).name}"]))
        settings |= {key.replace("_", "-"): value for key, value in rare.items()}
        if "queue-mappings" in settings:
            settings["queue-mappings-override.enable"] = "true"
        if self.chance(0.15):
            settings["root.ordering-policy"] = "priority-utilization"
            settings[f"{self.draw.choice(self.root.children).path}.priority"] = 1
        scale = self.draw.choice([0.6, 1, 1, 1.5])
        return settings | self.capacity_below(self.root, (int(self.mb * scale), int(self.vcores * scale)), None)

    def capacity_below(self, parent: Queue, least: tuple[int, int], most: tuple[int, int] | None) -> Settings:
        settings: Settings = {f"{parent.path}.queues": ",".join(child.name for child in parent.children)}
        for child, percent in zip(parent.children, self.percentages(len(parent.children))):
            own, own_least, own_most = self.share(percent, least, most)
            if child.children:
                settings |= self.capacity_below(child, own_least, own_most)
            else:
                own |= self.some(user_limit_factor=(0.7, [0.5, 1.5, 2, 4, 10, 100, -1]),
                                 minimum_user_limit_percent=(0.4, [10, 25, 33, 50]),
                                 maximum_am_resource_percent=(0.2, [0.02, 0.2, 0.5]),
                                 ordering_policy=(0.3, ["fair"]), max_parallel_apps=(0.1, [1, 2]))
                if "minimum_user_limit_percent" in own and self.chance(0.4):
                    own["user-settings.bob.weight"] = self.draw.choice([0.5, 1.5, 2])
            settings |= {f"{child.path}.{key.replace('_', '-')}": value for key, value in own.items()}
        return settings

    def share(self, percent: float, least: tuple[int, int],
              most: tuple[int, int] | None) -> tuple[Settings, tuple[int, int], tuple[int, int] | None]:
        """A child's capacity and maximum, with the absolute amounts that bound its own children."""
        if not self.family.startswith("absolute"):
            capacity = f"{percent:g}" if self.family.startswith("percent") else f"{self.draw.randint(1, 9)}w"
            return {"capacity": capacity} | self.some(maximum_capacity=(0.45, [20, 35, 50, 65, 80])), least, most
        least = (int(least[0] * percent / 100), int(least[1] * percent / 100))
        own = {"capacity": "[memory={},vcores={}]".format(*least)}
        if self.chance(0.45):
            factor = self.draw.choice([1, 1.25, 2])
            wanted = (int(least[0] * factor), int(least[1] * factor))
            most = wanted if most is None else (min(wanted[0], most[0]), min(wanted[1], most[1]))
            own["maximum_capacity"] = "[memory={},vcores={}]".format(*most)
        return own, least, most

    def fair(self) -> str:
        top = self.some(queueMaxAMShareDefault=(0.4, [0.1, 0.25, 1, -1]), userMaxAppsDefault=(0.15, [1, 2, 3]),
                        queueMaxAppsDefault=(0.08, [3, 5]), queueMaxResourcesDefault=(0.08, ["70%"]))
        if self.family == "drf":
            top["defaultQueueSchedulingPolicy"] = "drf"
        user = '<user name="bob"><maxRunningApps>1</maxRunningApps></user>' if self.chance(0.15) else ""
        return f"<allocations>{elements(top)}{''.join(map(self.fair_queue, self.root.children))}{user}</allocations>"

    def fair_queue(self, queue: Queue) -> str:
        def amounts(*shares: float) -> list[str]:
            return [f"{int(self.mb * s)} mb, {max(1, int(self.vcores * self.draw.choice(shares)))} vcores" for s in shares]

        own = self.some(weight=(0.7, [0, 0.5, 1.5, 2, 3, 5]), minResources=(0.3, amounts(0.1, 0.25, 0.4)),
                        maxResources=(0.35, [*amounts(0.2, 0.35, 0.6), "30%", "50% cpu, 40% memory"]),
                        maxRunningApps=(0.2, [1, 2]))
        if not queue.children:
            policies = {"fair": ["fair"], "drf": ["fair", "fifo"], "fair-fifo": ["fifo"]}[self.family]
            own |= self.some(maxAMShare=(0.2, [0.05, 0.3, -1]),
                             schedulingPolicy=(0.8 if self.family == "fair-fifo" else 0.2, policies))
        return f'<queue name="{queue.name}">{elements(own)}{"".join(map(self.fair_queue, queue.children))}</queue>'

    def jobs(self) -> list[list[Any]]:
        """Each is [stage, queue, user, master's MB, tasks, MB, vcores], in order of submission."""
        leaves = self.root.leaves()
        busy = self.draw.sample(leaves, self.draw.randint(min(2, len(leaves)), min(5, len(leaves))))
        if self.is_fair and self.chance(0.2):  # The placement rules make these queues.
            busy.append(Queue(self.draw.choice(["default", "root.undeclared"])))
        stages, masters = self.draw.choice([1, 1, 2, 3]), self.draw.choice([[0], [0], [1024], [1024, 2048], [0, 1024]])
        sizes = self.draw.choice([[1024], [1024], [2048], [1024, 2048], [1500, 4096], [512, 3072], [1024, 6144]])
        cores = self.draw.choice([[1], [1, 2], [1, 2, 4]] if self.family.endswith("drf") else [[1], [1], [1, 2]])
        jobs: list[list[Any]] = []
        for queue in busy:
            for _ in range(self.draw.choice([1, 1, 2, 3, 4])):
                mb = self.draw.choice(sizes)
                tasks = max(1, int(self.mb / mb * self.draw.choice([0.05, 0.15, 0.4, 1, 1])))
                jobs.append([self.draw.randrange(stages), queue.path, self.draw.choice(USERS), self.draw.choice(masters),
                             tasks, mb, self.draw.choice(cores)])
        self.draw.shuffle(jobs)
        return sorted(jobs, key=lambda job: int(job[0]))

    def to_json(self) -> str:
        case: Settings = {"name": self.name, "nodes": self.nodes, "node_mb": self.node_mb, "node_vcores": self.node_vcores}
        case |= {"fair": self.fair()} if self.is_fair else {"capacity": {k: str(v) for k, v in self.capacity().items()}}
        site = {"yarn.scheduler.minimum-allocation-mb": "512"} if self.chance(0.1) else {}
        if self.is_fair and self.chance(0.15):
            site[f"yarn.scheduler.fair.{self.draw.choice(['assignmultiple', 'sizebasedweight'])}"] = "true"
        return json.dumps(case | ({"site": site} if site else {}) | {"jobs": self.jobs()})


def elements(settings: Settings) -> str:
    return "".join(f"<{key}>{value}</{key}>" for key, value in settings.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    for number in range(arguments.first_seed, arguments.first_seed + arguments.count):
        print(Case(number).to_json())
