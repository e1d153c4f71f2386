"""Files, ports and processes."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

HERE = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "yarn-lab"
Settings = dict[str, Any]
CHILDREN: list[subprocess.Popen[bytes]] = []


def write_xml(path: Path, settings: Settings) -> None:
    rows = (f"<property><name>{k}</name><value>{escape(str(v))}</value></property>\n" for k, v in settings.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<configuration>\n{''.join(rows)}</configuration>\n")


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def free_port() -> int:
    """A port below the ephemeral range, so that no outgoing connection takes it first.

    A daemon may bind its port long after it was chosen, so all labs take theirs in turn from one counter.
    """
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "ports-taken", "ab", buffering=0) as counter:
        while True:
            counter.write(b".")  # An append is atomic, so each process gets a position of its own.
            port = 20000 + counter.tell() % 12000
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)):
                    return port


def run(*words: Any, stdin: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(list(map(str, words)), input=stdin, env=os.environ | (env or {}), capture_output=True, text=True,
                          check=False)
    if done.returncode:
        raise ChildProcessError(f"{words[0]} failed: {done.stderr}{done.stdout}".strip())
    return done.stdout


def wait(what: str, ready: Callable[[], Any], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and all(child.poll() is None for child in CHILDREN):
        try:
            if ready():
                return
        except (OSError, ValueError):
            pass
        time.sleep(0.3)
    sys.exit(f"yarn-lab: gave up waiting for {what}; see the logs in the lab's folder")


def kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


def pairs(words: list[str]) -> Settings:
    return dict(word.split("=", 1) for word in words)


def require_isolation(what: str) -> None:
    """MapReduce's servers take no bind address, so they run only where loopback is the one way in."""
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    if routes:
        sys.exit(f"yarn-lab: {what} listens on every interface; run the lab under {HERE}/isolated")
