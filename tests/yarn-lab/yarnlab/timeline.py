"""The timeline server, which remembers every container and serves aggregated logs."""

from __future__ import annotations

from .lab import QUICK_START, SERVER, Lab
from .system import Settings, free_port


def set_up(lab: Lab) -> Settings:
    """Add the server, and return what yarn-site.xml needs."""
    address = f"127.0.0.1:{free_port()}"
    lab.state["timeline"] = f"http://{address}"
    main = f"{SERVER}.applicationhistoryservice.ApplicationHistoryServer"
    lab.state["commands"]["timeline"] = lab.java(main, "-Xmx256m", QUICK_START)
    return {
        "yarn.timeline-service.enabled": "true",
        "yarn.timeline-service.hostname": "127.0.0.1",
        "yarn.timeline-service.address": f"127.0.0.1:{free_port()}",
        "yarn.timeline-service.webapp.address": address,
        "yarn.timeline-service.store-class": f"{SERVER}.timeline.MemoryTimelineStore",
        "yarn.timeline-service.generic-application-history.enabled": "true",
        "yarn.system-metrics-publisher.enabled": "true",
        "yarn.resourcemanager.system-metrics-publisher.enabled": "true",
        "yarn.rm.system-metrics-publisher.emit-container-events": "true",
        "yarn.log-aggregation-enable": "true",
        "yarn.nodemanager.remote-app-log-dir": lab.root / "aggregated",
    }
