"""One Kafka broker and one HBase with its Thrift server, run from their Maven artifacts."""

import base64
import contextlib
import json
import logging
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from xml.sax.saxutils import escape

from tandem.errors import TandemError, UnreachableError
from tandem.services.daemon import Daemon
from tandem.settings.services import HBase, Kafka
from tandem.sources.kafka import KafkaTopic
from tandem.spark.java import fetch_jars, java, java_version
from tandem.store.hbase import HBaseStore

log = logging.getLogger(__name__)

KAFKA = ["org.apache.kafka:kafka_2.13:4.3.2", "org.slf4j:slf4j-simple:1.7.36"]
HBASE = ["org.apache.hbase:hbase-thrift:2.6.1"]
NEWEST_JAVA = 22  # for HBase, whose Hadoop 2.10 calls Subject.getSubject, which fails from Java 23 on
LOOPBACK = "127.0.0.1"
START_SECONDS = 180

HBASE_JAVA = (
    "-XX:+UseSerialGC",
    "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
    "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
    *(
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in (
            *("java.io", "java.nio", "sun.nio.ch", "java.lang", "jdk.internal.ref"),
            *("java.lang.reflect", "java.util", "java.util.concurrent"),
        )
    ),
)
# Every list waits while HBase collects its young objects. With room for few, that takes 20 ms and not 100.
HBASE_MEMORY = "-Xms1g", "-Xmx3g", "-Xmn48m", "-XX:MaxTenuringThreshold=2"
HBASE_LOGGING = """log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


class LocalServices:
    """The servers whose settings, data and logs are in `folder`. They keep their ports from one start to the next."""

    def __init__(self, folder: Path, hbase_overrides: Mapping[str, object] | None = None) -> None:
        self.folder = folder.resolve()
        self._hbase_overrides = hbase_overrides or {}

    def up(self) -> dict[str, str]:
        """Start what is not running, wait until all of it answers, and return the variables that point at it."""
        if java_version() > NEWEST_JAVA:
            raise TandemError(
                f"The local HBase runs on Java 17 to {NEWEST_JAVA}, but {java()} is Java {java_version()}, so set"
                " JAVA_HOME to Java 17 or 21."
            )
        ports = self.ports()
        master, broker, thrift = self.master(), self.broker(), self.thrift()
        log.info("Starting Kafka and HBase, with their logs in %s", self.folder)
        for daemon in (master, broker, thrift):
            daemon.start()
        address = f"{LOOPBACK}:{ports['kafka']}"
        with contextlib.closing(KafkaTopic(Kafka(bootstrap_servers=address), "ratings")) as topic:
            _await_answer(topic.offset_range, broker)
        _await_answer(HBaseStore(HBase(host=LOOPBACK, port=ports["thrift"])).tables, master, thrift)
        return {
            "TANDEM_KAFKA__BOOTSTRAP_SERVERS": address,
            "TANDEM_HBASE__HOST": LOOPBACK,
            "TANDEM_HBASE__PORT": str(ports["thrift"]),
        }

    def down(self) -> list[str]:
        """Stop the servers, keep their data, and return the names of those that were running."""
        return [name for name in ("thrift", "kafka", "hbase") if Daemon(self.folder, name).stop()]

    def ports(self) -> dict[str, int]:
        file = self.folder / "ports.json"
        if not file.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            names = ("kafka", "controller", "thrift", "master", "region", "zookeeper")
            with contextlib.ExitStack() as held:
                sockets = {name: held.enter_context(socket.create_server((LOOPBACK, 0))) for name in names}
                file.write_text(json.dumps({name: each.getsockname()[1] for name, each in sockets.items()}))
        return dict(json.loads(file.read_text()))

    def broker(self, overrides: Mapping[str, str] | None = None) -> Daemon:
        ports, file = self.ports(), self.folder / "kafka.properties"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "kafka",
            "controller.quorum.voters": f"1@{LOOPBACK}:{ports['controller']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{LOOPBACK}:{ports['kafka']},CONTROLLER://{LOOPBACK}:{ports['controller']}",
            "num.partitions": 2,
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **(overrides or {}),
        }
        file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        options = ("-Xmx768m", "-XX:+UseSerialGC", quiet, "-cp", f"{fetch_jars(KAFKA)}/*")
        broker = Daemon(self.folder, "kafka", (*options, "kafka.Kafka", str(file)))
        if not (self.folder / "kafka" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            command = [
                java(),
                *options,
                "kafka.tools.StorageTool",
                "format",
                f"--cluster-id={cluster}",
                "-c",
                str(file),
            ]
            with broker.log.open("a") as output:
                if subprocess.run(command, stdout=output, stderr=output).returncode:
                    raise TandemError(f"Kafka could not format its folder. See {broker.log}.")
        return broker

    def master(self) -> Daemon:
        main = ("org.apache.hadoop.hbase.master.HMaster", "start")
        return Daemon(self.folder, "hbase", (*HBASE_MEMORY, *self.hbase_options(), *main))

    def thrift(self) -> Daemon:
        main = ("org.apache.hadoop.hbase.thrift.ThriftServer", "start", "-b", LOOPBACK, "-p")
        return Daemon(self.folder, "thrift", ("-Xmx1g", *self.hbase_options(), *main, str(self.ports()["thrift"])))

    def hbase_options(self) -> tuple[str, ...]:
        """Java's options for a server or a client of this HBase."""
        conf = self.folder / "hbase-conf"
        rows = (
            f"<property><name>{key}</name><value>{escape(str(value))}</value></property>"
            for key, value in self.hbase_site().items()
        )
        conf.mkdir(exist_ok=True)
        (conf / "hbase-site.xml").write_text("\n".join(["<configuration>", *rows, "</configuration>\n"]))
        (conf / "log4j.properties").write_text(HBASE_LOGGING)
        return (*HBASE_JAVA, "-cp", f"{conf}:{fetch_jars(HBASE)}/*")

    def hbase_site(self) -> dict[str, object]:
        ports = self.ports()
        return {
            "hbase.cluster.distributed": "false",
            "hbase.tmp.dir": self.folder / "hbase",
            "hbase.unsafe.stream.capability.enforce": "false",
            "hbase.wal.provider": "filesystem",
            **{f"hbase.{server}.info.port": -1 for server in ("master", "regionserver", "thrift")},
            "hbase.master.port": ports["master"],
            "hbase.regionserver.port": ports["region"],
            "hbase.master.ipc.address": LOOPBACK,
            "hbase.regionserver.ipc.address": LOOPBACK,
            "hbase.master.hostname": "localhost",
            "hbase.unsafe.regionserver.hostname": "localhost",
            "hbase.zookeeper.quorum": LOOPBACK,
            "hbase.zookeeper.property.clientPortAddress": LOOPBACK,
            "hbase.zookeeper.property.clientPort": ports["zookeeper"],
            "hbase.zookeeper.property.maxSessionTimeout": 120_000,
            "zookeeper.session.timeout.localHBaseCluster": 120_000,
            **self._hbase_overrides,
        }


def _await_answer(ask: Callable[[], object], *daemons: Daemon) -> None:
    """An open port does not mean ready, so ask a real question."""
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            ask()
            return
        except UnreachableError:
            for daemon in daemons:
                if daemon.process() is None:
                    raise TandemError(f"The {daemon.name} server stopped while starting. See {daemon.log}.") from None
            if time.monotonic() > deadline:
                raise TandemError(f"No answer in {START_SECONDS} s. See {daemons[0].log}.") from None
            time.sleep(0.5)
