"""Real Spark, in either mode."""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path

from .jobs import run_client
from .lab import QUICK_START, Lab
from .release import Release, cached, spark_home
from .system import Settings, pairs


def job_jar() -> Path:
    """Spark runs under the JDK on the path, whatever the cluster's release."""
    classes = Release("3.4.1").compiled("SparkJob", f"{spark_home()}/jars/*")
    folder = cached(Path(f"{classes}-jar"), lambda into: shutil.make_archive(str(into / "job"), "zip", classes))
    return folder / "job.zip"


def submit(lab: Lab, args: argparse.Namespace) -> None:
    home = spark_home()
    java_home = Path(shutil.which("javac") or "").resolve().parent.parent
    flags = f"{QUICK_START} -XX:+UseSerialGC"
    settings: Settings = {
        "spark.yarn.jars": f"local:{home}/jars/*",
        "spark.yarn.stagingDir": f"file://{lab.root}/staging",
        "spark.yarn.maxAppAttempts": args.attempts,
        "spark.driver.memory": "512m",
        "spark.executor.memory": f"{args.mb - 384}m",  # Spark adds 384 MiB of overhead.
        "spark.scheduler.minRegisteredResourcesRatio": 0,
        "spark.yarn.scheduler.heartbeat.interval-ms": 500,
        "spark.local.dir": lab.root / "tmp",
        **{f"spark.{part}.extraJavaOptions": flags for part in ("driver", "executor", "yarn.am")},
        **{f"spark.{part}.{name}": value for part in ("yarn.appMasterEnv", "executorEnv")
           for name, value in {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_HOME": java_home}.items()},
    }
    if args.dynamic:
        settings |= {f"spark.dynamicAllocation.{key}": "true" for key in ("enabled", "shuffleTracking.enabled")}
    else:
        settings["spark.executor.instances"] = args.executors
    command = ["bash", f"{home}/bin/spark-submit", "--master", "yarn", "--deploy-mode", args.mode, "--name", args.name]
    command += ["--queue", args.queue]
    command += [word for key, value in (settings | pairs(args.conf)).items() for word in ("--conf", f"{key}={value}")]
    command += program(lab, args)
    env = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SUBMIT_OPTS": flags, "JAVA_HOME": str(java_home)}
    run_client(lab, "spark", command, env | {"HADOOP_USER_NAME": args.user, "SPARK_CONF_DIR": spark_conf(lab)})


def program(lab: Lab, args: argparse.Namespace) -> list[str]:
    """The last arguments of spark-submit, which say what to run."""
    if args.python is None:
        return ["--class", args.main_class, f"local:{job_jar()}", str(args.tasks), str(args.secs), args.driver_trouble, args.trouble]
    script = lab.root / f"job_{len(lab.state['commands'])}.py"
    script.write_text(args.python + "\n")
    return ["--conf", f"spark.pyspark.python={sys.executable}", str(script)]


def spark_conf(lab: Lab) -> str:
    """Without a file of its own, Spark would read the cluster's log4j.properties, which it cannot use."""
    folder = lab.root / "spark-conf"
    folder.mkdir(exist_ok=True)
    (folder / "log4j2.properties").write_text(
        "rootLogger.level = info\nrootLogger.appenderRef.out.ref = out\n"
        "appender.out.type = Console\nappender.out.name = out\nappender.out.target = SYSTEM_ERR\n"
        "appender.out.layout.type = PatternLayout\nappender.out.layout.pattern = %d{ISO8601} %p %c{1}: %m%n%ex\n")
    return str(folder)
