"""Ten minutes of `tandem stream` where Kafka, HBase, HDFS, YARN and the metastore all ask for Kerberos.

Tickets and HDFS's delegation tokens last two minutes, so every client has to replace its own several times.
"""

import contextlib
import json
import shutil
import subprocess
import time

from msgspec.structs import replace

from benchmarks.globo import as_json, read_clicks
from benchmarks.harness import TANDEM, report
from benchmarks.secured_catch_up import secured_services, secured_site
from tandem.serving.status.pipeline import read_status
from tandem.sources import open_source
from tandem.spark.java import spark_jars
from tests.support import news
from tests.support.secured_hadoop import secured_hdfs, secured_metastore, secured_yarn

MINUTES = 10
EVENTS_PER_SECOND = 20
BURST = 1000  # events, once a minute. They are more than the driver takes, so an executor's Python logs in to HBase.
FIRST_ARTICLES = 80
OUTAGE_SECONDS = 180  # of the KDC, in which every ticket runs out
TRAINING_SECOND = 300  # Its new model sends the stream to the metastore again.


def main():
    with contextlib.ExitStack() as running:
        secured = running.enter_context(secured_services())
        hdfs = running.enter_context(secured_hdfs(secured.folder / "hdfs", secured.realm))
        metastore = running.enter_context(secured_metastore(secured.folder / "metastore", secured.realm, hdfs))
        running.enter_context(secured_yarn(secured.realm, hdfs))
        _run(secured, _site(secured, hdfs, metastore))


def _site(secured, hdfs, metastore):
    site = secured_site(
        secured,
        spark__master="yarn",
        spark__options=json.dumps(
            {
                "spark.executor.instances": 1,
                "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
                "spark.yarn.jars": f"local:{spark_jars()}/*",
            }
        ),
        stream__in_process_events=BURST // 2,
        stream__journal="hdfs:///user/tandem/journal",
        stream__checkpoints="hdfs:///user/tandem/checkpoints",
        hive__warehouse="hdfs:///user/tandem/warehouse",
        hive__metastore_uri=metastore,
        articles__models="hdfs:///user/tandem/models",
        articles__vector_size=16,
        articles__topics=2,
    )
    site.environment |= {"HADOOP_CONF_DIR": str(hdfs.conf), "SPARK_LOCAL_IP": "127.0.0.1"}
    site.own_settings = site.settings
    # Paths that only the driver can follow, so that executors must use the copies that YARN brings them.
    for setting, file in {
        "kerberos__keytab": secured.realm.keytab("tandem"),
        "hbase__ssl_cafile": secured.folder / "ca.crt",
    }.items():
        shutil.copy(file, site.home)
        site.set(**{setting: file.name})
    return site


def _run(secured, site):
    realm = secured.realm
    settings, articles = site.own_settings, [json.dumps(each).encode() for each in news.articles()]
    clicks = iter(as_json(read_clicks()[: 3 * MINUTES * (60 * EVENTS_PER_SECOND + BURST)]))
    sent = {"ratings": 0, "articles": 0}
    topics = {kind: open_source(settings, kind) for kind in sent}

    def send_ratings(count):
        topics["ratings"].append([(None, next(clicks)) for _ in range(count)])
        sent["ratings"] += count

    def send_articles(count):
        topics["articles"].append([(None, each) for each in articles[sent["articles"] :][:count]])
        sent["articles"] = min(len(articles), sent["articles"] + count)

    def await_stream():
        while (status := read_status(settings))["lag"] or status["articles"]["lag"]:
            _require_running(stream)
            time.sleep(2)
        return status

    send_ratings(BURST)
    send_articles(FIRST_ARTICLES)
    print(site.tandem("check").output, flush=True)
    with site.running("stream") as stream:
        await_stream()
        began, logins, training = time.monotonic(), realm.logins("tandem"), None
        for second in range(60 * MINUTES):
            time.sleep(max(0, began + second - time.monotonic()))
            _require_running(stream)
            send_ratings(EVENTS_PER_SECOND + BURST * (second % 60 == 59))
            send_articles(second % 12 == 0)
            if second == TRAINING_SECOND:
                training = subprocess.Popen([*TANDEM, "train"], env=site.environment, cwd=site.home)
        if training.wait():
            raise SystemExit("`train` failed.")
        await_stream()
        minutes, logins = (time.monotonic() - began) / 60, realm.logins("tandem") - logins
        print(f"{minutes:.1f} minutes, {logins} logins. Stopping the KDC.", flush=True)

        realm.stop()
        without_login = replace(
            settings,
            kafka=replace(settings.kafka, bootstrap_servers=secured.plain_address(), security_protocol="PLAINTEXT"),
        )
        topics = {kind: open_source(without_login, kind) for kind in sent}
        for second in range(OUTAGE_SECONDS):
            time.sleep(1)
            _require_running(stream)
            send_ratings(EVENTS_PER_SECOND + BURST * (second % 60 == 59))
            send_articles(second % 20 == 0)
        realm.start()
        back = time.monotonic()
        status = await_stream()
        recovery = time.monotonic() - back
    if stream.returncode or "No drift" not in site.tandem("rebuild").output:
        raise SystemExit("The stream failed, or the store is wrong.")
    rows = [
        ["Minutes of streaming, by one process", f"{minutes:.1f}"],
        ["Logins from the keytab meanwhile", logins],
        [f"Caught up, after the KDC was then down for {OUTAGE_SECONDS} s", f"In {recovery:.0f} s"],
        ["Ratings applied, of those sent", f"{status['ratings']['events']:,} of {sent['ratings']:,}"],
        ["Articles embedded, of those sent", f"{status['articles']['embedded']} of {sent['articles']}"],
        ["`tandem rebuild` afterwards", "No drift"],
    ]
    report("secured_stream", ["With tickets of two minutes", "Result"], rows)


def _require_running(stream):
    if stream.poll() is not None:
        raise SystemExit(f"The stream ended with status {stream.returncode}.")
