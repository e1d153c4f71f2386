"""The scheduler's own settings, for each kind of cluster."""

from __future__ import annotations

import argparse

from .system import Settings

SCHEDULERS = {
    "capacity": "capacity.CapacityScheduler",
    "fair": "fair.FairScheduler",
    "fifo": "fifo.FifoScheduler",
}
FAIR = """<allocations><defaultFairSharePreemptionTimeout>3</defaultFairSharePreemptionTimeout>
<queue name="default"><weight>2</weight></queue><queue name="etl"><weight>5</weight></queue>
<queue name="adhoc"><weight>3</weight></queue></allocations>"""
SHARES = {"default": 20, "etl": 50, "adhoc": 30}
KINDS = ["percent", "weight", "absolute", "auto-leaf", "auto-v2"]
LABEL = "gpu"


def share(kind: str, percent: int, args: argparse.Namespace) -> str:
    if kind == "absolute":
        nodes = max(1, args.nodes - bool(args.label))
        return f"[memory={nodes * args.node_mb * percent // 100},vcores={max(1, nodes * 8 * percent // 100)}]"
    return f"{percent // 10}w" if kind in ("weight", "auto-v2") else str(percent)


def capacity_settings(args: argparse.Namespace) -> Settings:
    """Under both automatic kinds `adhoc` is a parent, which makes a queue for each user."""
    keys: Settings = {"root.queues": ",".join(SHARES), "maximum-am-resource-percent": 0.5}
    for queue, percent in SHARES.items():
        keys |= {f"root.{queue}.capacity": share(args.queues, percent, args), f"root.{queue}.user-limit-factor": 10}
    if args.queues == "auto-leaf":
        keys |= {
            "root.adhoc.auto-create-child-queue.enabled": "true",
            "root.adhoc.leaf-queue-template.capacity": 50,
            "root.adhoc.leaf-queue-template.user-limit-factor": 10,
            "queue-mappings": "u:%user:adhoc.%user",
        }
    if args.queues == "auto-v2":
        keys |= {"root.adhoc.auto-queue-creation-v2.enabled": "true", "queue-mappings": "u:%user:root.adhoc.%user"}
    if args.label:
        whole = {"weight": "1w", "auto-v2": "1w", "absolute": f"[memory={args.node_mb},vcores=8]"}.get(args.queues, "100")
        keys |= {f"{queue}.accessible-node-labels.{LABEL}.capacity": whole for queue in ("root", "root.etl")}
    if args.lazy:
        keys["lazy-preemption-enabled"] = "true"
    if args.acls:
        keys["root.acl_administer_queue"] = "yarn"
    return {f"yarn.scheduler.capacity.{key}": value for key, value in keys.items()}
