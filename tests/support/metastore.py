"""A real Hive metastore on loopback, run from Spark's own jars."""

from pathlib import Path

from tandem.services.daemon import Daemon
from tandem.spark.java import spark_jars
from tests.support.waiting import eventually, free_port, is_listening

LAUNCHER = Path(__file__).with_name("LoopbackMetastore.java")


def start_metastore(folder):
    """The server and its URI, once it listens or has failed to start."""
    port = free_port()
    options = {
        "javax.jdo.option.ConnectionURL": f"jdbc:derby:;databaseName={folder}/db;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.warehouse.dir": f"file://{folder}/warehouse",
        "log4j.configurationFile": "org/apache/spark/log4j2-defaults.properties",
    }
    properties = (f"-D{key}={value}" for key, value in options.items())
    server = Daemon(
        folder, "metastore", ("-Xmx512m", *properties, "-cp", f"{spark_jars()}/*", str(LAUNCHER), str(port))
    )
    server.start()
    eventually(server.process, seconds=10)
    eventually(lambda: is_listening(port) or not server.process(), pause=0.3)
    return server, f"thrift://127.0.0.1:{port}"
