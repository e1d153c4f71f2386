"""Hadoop's jars, a JDK that runs them, and Spark: each fetched once into the cache."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .system import CACHE, HERE, fresh

SPARK = "3.5.3"
MAPREDUCE = ["core", "common", "app", "jobclient", "shuffle", "hs"]
NETTY_HTTP = "io.netty:netty-codec-http:4.1.100.Final"


def cached(folder: Path, make: Callable[[Path], object]) -> Path:
    """FOLDER, which MAKE fills the first time. A lock keeps labs that start together from both doing it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not Path(f"{folder}.complete").exists():
            make(fresh(folder))
            Path(f"{folder}.complete").touch()
    return folder


def tool(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, stdout=sys.stderr)


def java_8() -> Path:
    if "JAVA8_HOME" in os.environ:
        return Path(os.environ["JAVA8_HOME"])

    def install(folder: Path) -> None:
        if not shutil.which("micromamba"):
            sys.exit("yarn-lab: Hadoop before 3.2 needs JDK 8; set JAVA8_HOME, or install micromamba to have it fetched")
        tool("micromamba", "create", "--quiet", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", "openjdk=8")

    return cached(CACHE / "jdk-8", install) / "env"


def spark_home() -> Path:
    def install(folder: Path) -> None:
        tool(sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--no-compile",
             "--target", folder, f"pyspark=={SPARK}")

    return cached(CACHE / f"spark-{SPARK}", install) / "pyspark"


@dataclass(frozen=True)
class Release:
    version: str

    def is_before(self, major: int, minor: int) -> bool:
        return tuple(map(int, self.version.split(".")[:2])) < (major, minor)

    def program(self, name: str) -> str:
        """The path of `java` or `javac`."""
        return str(java_8() / "bin" / name) if self.is_before(3, 2) else name

    def java_flags(self) -> list[str]:
        opens = [] if self.is_before(3, 2) else ["--add-opens=java.base/java.lang=ALL-UNNAMED"]
        return [*opens, "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]

    def jars(self) -> str:
        def fetch(folder: Path) -> None:
            profiles = [] if self.is_before(2, 9) else ["-Ptimeline"]
            tool("mvn", "-q", "-B", "-f", HERE / "pom.xml", f"-Dhadoop.version={self.version}", *profiles,
                 "dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={folder}")
            if any(folder.glob("slf4j-log4j12-*")):  # Some old releases bring a binding of SLF4J, which clashes with ours.
                for jar in [*folder.glob("slf4j-reload4j-*"), *folder.glob("reload4j-*")]:
                    jar.unlink()

        return f"{cached(CACHE / self.version / 'yarn', fetch)}/*"

    def mapreduce_jars(self) -> str:
        def fetch(folder: Path) -> None:
            artifacts = [f"org.apache.hadoop:hadoop-mapreduce-client-{part}:{self.version}" for part in MAPREDUCE]
            for artifact in [*artifacts, NETTY_HTTP]:
                tool("mvn", "-q", "-B", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={folder}")

        return f"{cached(CACHE / self.version / 'mapreduce', fetch)}/*"

    def compiled(self, main: str, class_path: str) -> Path:
        """The classes of MAIN.java. Each program is compiled alone, since few of them suit every release."""
        digest = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(HERE.glob("*.java"))))).hexdigest()[:12]

        def compile_into(folder: Path) -> None:
            tool(self.program("javac"), "-nowarn", "-XDignore.symbol.file", "-proc:none", "-cp", class_path, "-sourcepath", HERE,
                 "-d", folder, HERE / f"{main}.java")

        return cached(CACHE / self.version / f"{main}-{digest}", compile_into)
