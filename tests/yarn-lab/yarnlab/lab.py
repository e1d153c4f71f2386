"""A lab's folder: its daemons, and the ways to call them."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from .release import Release
from .system import CHILDREN, HERE, kill, run

QUICK_START = "-XX:TieredStopAtLevel=1"
SERVER = "org.apache.hadoop.yarn.server"
TOOLS = {
    "top": "TopCLI",
    "node": "NodeCLI",
    "application": "ApplicationCLI",
    "container": "ApplicationCLI",
    "queue": "QueueCLI",
    "logs": "LogsCLI",
    "rmadmin": "RMAdminCLI",
}
PASSWORD = "lab-only"
LOG4J = """log4j.rootLogger=${lab.log},out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.target=System.err
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
"""


class Lab:
    def __init__(self, root: str) -> None:
        self.root = Path(root).resolve()
        self.file = self.root / "lab.json"
        self.state: dict[str, Any] = json.loads(self.file.read_text()) if self.file.exists() else {}
        os.environ.update(self.state.get("env", {}))

    def save(self) -> None:
        self.file.write_text(json.dumps(self.state, indent=1))

    @property
    def release(self) -> Release:
        return Release(self.state["version"])

    def class_path(self) -> str:
        jars = [self.release.jars(), *([self.release.mapreduce_jars()] if self.state.get("mapreduce") else [])]
        return ":".join([f"{self.root}/conf", *jars])

    def java(self, main: str, *flags: str, conf: str = "conf", log: str = "INFO") -> list[str]:
        """The command that runs MAIN: a class of Hadoop's, or one of the programs beside the script."""
        path = f"{self.root}/{conf}:{self.class_path()}"
        if (HERE / f"{main}.java").exists():
            path += f":{self.release.compiled(main, path)}"
        if "kdc" in self.state.get("commands", {}):
            flags += (f"-Djava.security.krb5.conf={self.root}/krb5/krb5.conf",)
        # Jetty unpacks each daemon's pages into the temporary folder, and a killed daemon leaves them there.
        flags += (f"-Djava.io.tmpdir={self.root}",)
        return [self.release.program("java"), *self.release.java_flags(), *flags, f"-Dlab.log={log}", "-cp", path, main]

    def start(self, name: str, env: dict[str, str] | None = None) -> None:
        with open(self.root / f"{name}.log", "ab") as log:
            process = subprocess.Popen(self.state["commands"][name], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                       cwd=self.root, env=os.environ | (env or {}), start_new_session=True)
        CHILDREN.append(process)
        self.state["pids"][name] = process.pid
        self.save()

    def stop(self, name: str) -> None:
        kill(self.state["pids"].pop(name))
        self.save()

    def ticket(self, user: str, cache: str = "script.cc") -> dict[str, str]:
        """Log USER in, adding the principal if it is new, and return the environment that uses the ticket."""
        env = {"KRB5CCNAME": f"FILE:{self.root}/krb5/{user}.{cache}"}
        run("kadmin.local", "-p", "lab", "-q", f"addprinc -pw {PASSWORD} {user}")
        run("kinit", user, stdin=PASSWORD, env=env)
        return env

    def rest(self, url: str, path: str, user: str = "yarn", method: str = "GET", body: Any = None) -> Any:
        words = ["curl", "-qsSf", "-m30", "--noproxy", "*", "-X", method, f"{url}/ws/v1/cluster{path}?user.name={user}"]
        words += ["-HAccept: application/json", "-HContent-Type: application/json"]
        words += [] if body is None else ["-d", json.dumps(body)]
        words += ["--cacert", f"{self.root}/ca.pem"] if url.startswith("https") else []
        if "kdc" in self.state["commands"]:
            return json.loads(run(*words, "--negotiate", "-u:", env=self.ticket(user)) or "null")
        return json.loads(run(*words) or "null")

    def ha_state(self, url: str) -> str | None:
        try:
            return str(self.rest(url, "/info")["clusterInfo"]["haState"])
        except OSError:
            return None

    def api(self, path: str, user: str = "yarn", method: str = "GET", body: Any = None) -> Any:
        """Call PATH on the active ResourceManager."""
        for url in self.state["urls"]:
            if self.ha_state(url) == "ACTIVE":
                return self.rest(url, path, user, method, body)
        raise ConnectionError("no active ResourceManager")

    def metric(self, name: str) -> int:
        return int(self.api("/metrics")["clusterMetrics"][name])

    def promote(self, name: str) -> None:
        # Without --forceactive, Hadoop refuses while the other ResourceManager is dead.
        run(*self.tool("rmadmin", "-transitionToActive", "--forceactive", name))

    def tool(self, name: str, *words: str) -> list[str]:
        if name == "container":  # The class for apps serves containers too, told apart by this word.
            words = (name, *words)
        return [*self.java(f"org.apache.hadoop.yarn.client.cli.{TOOLS[name]}", QUICK_START, log="ERROR"), *words]
