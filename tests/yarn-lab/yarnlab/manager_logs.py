"""Makes a ResourceManager log as an installed one does: to a folder of rotated files, which it serves at /logs/."""

from __future__ import annotations

import argparse

from .lab import SERVER, Lab
from .system import Settings, fresh, pairs

AUDIT = f"{SERVER}.resourcemanager.RMAuditLogger"


def appender(name: str, file: str, pattern: str) -> Settings:
    key = f"log4j.appender.{name}"
    return {
        key: "org.apache.log4j.RollingFileAppender",
        f"{key}.File": f"${{hadoop.log.dir}}/{file}",
        f"{key}.MaxFileSize": "256MB",
        f"{key}.MaxBackupIndex": 20,
        f"{key}.layout": "org.apache.log4j.PatternLayout",
        f"{key}.layout.ConversionPattern": pattern,
    }


def set_up(lab: Lab, name: str, args: argparse.Namespace) -> list[str]:
    """Write the log settings of the ResourceManager NAME, and return the flags that its JVM needs."""
    settings: Settings = {"log4j.rootLogger": "INFO,file", f"log4j.logger.{AUDIT}": "OFF"}
    settings |= appender("file", f"hadoop-yarn-resourcemanager-{name}.log", "%d{ISO8601} %p %c: %m%n")
    if args.audit_log:
        settings |= {f"log4j.logger.{AUDIT}": "INFO,audit", f"log4j.additivity.{AUDIT}": "false"}
        settings |= appender("audit", "rm-audit.log", "%d{ISO8601} %p %c{2}: %m%n")
    settings |= pairs(args.log4j)
    (lab.root / name / "log4j.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return [f"-Dhadoop.log.dir={fresh(lab.root / name / 'logs')}", f"-Duser.timezone={args.time_zone}"]
