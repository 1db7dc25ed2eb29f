"""Files as people, Windows and spreadsheets save them."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import time
import tracemalloc
from datetime import datetime

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pyarrow import orc

from tandem import load_settings
from tandem.batch import publish
from tandem.errors import InputError
from tandem.schemas.events import Rating
from tandem.schemas.times import parse_time
from tandem.sources.files.events import EventFiles
from tandem.sources.files.export import as_text, write_csv
from tandem.sources.files.rating_rows import RatingReader
from tests.support.site import shared

WHEN = parse_time("2024-03-25T10:30:00"), parse_time("2024-02-01T00:00:00")
EXPECTED = [Rating("rate", "0104257", "NA", 4.5, WHEN[0]), Rating("rate", "-8949113594875411859", "é", 3.0, WHEN[1])]
CLEAN = "user_id,item_id,rating,timestamp\n0104257,NA,4.5,1711362600\n-8949113594875411859,é,3,1706745600\n"
ROWS = CLEAN.partition("\n")[2]
RECORDS = [dict(zip(("userId", "itemId", "rating", "timestamp"), event[1:5], strict=True)) for event in EXPECTED]


def dated(first, second, header="timestamp"):
    return CLEAN.replace("timestamp", header).replace("1711362600", first).replace("1706745600", second)


SAME = {
    "clean": CLEAN,
    "no header": ROWS,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "double colons": ROWS.replace(",", "::"),
    "spaces": ROWS.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "the same without a header": ROWS.replace(",", ";").replace("4.5", "4,5"),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "a title and empty rows": "Ratings, March,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "other names and order": "Time,Stars,Movie ID,notes,USERID\n"
    "1711362600000,4.5,NA,,0104257\n1706745600000,3,é,x,-8949113594875411859\n",
    "two files joined": CLEAN.replace("\n-", "\nuser_id,item_id,rating,timestamp\n-"),
    "ids guarded from a spreadsheet": CLEAN.replace("0104257", '="0104257"'),
    "ids as pandas writes them": CLEAN.replace("0104257", "0104257.0").replace("859", "859.0"),
    "iso": dated("2024-03-25 11:30:00+01:00", "2024-02-01"),
    "day first": dated("25/03/2024 10:30", "01/02/2024"),
    "month first": dated("3/25/2024 10:30 AM", "2/1/24"),
    "dotted": dated("25.03.2024 10:30", "01.02.2024"),
    "in words": dated('"Mar 25, 2024 10:30"', "1 February 2024"),
    "chinese": dated("2024/3/25 10:30", "2024年2月1日"),
    "grouped digits": dated('"1,711,362,600"', "20240201"),
    "spreadsheet serials": dated("45376.4375", "45323", header="Date"),
    "serials with a time of day": dated("45376.4375", "45323"),
    "full-width digits": CLEAN.replace("4.5", "\uff14\uff0e\uff15"),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json lines under a comment": "# Exported on 1 May, at noon\n" + "\n".join(map(json.dumps, RECORDS)),
    "a json array": "\ufeff[ " + json.dumps(RECORDS, ensure_ascii=False)[1:],
    "indented json objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "hive's text format": ROWS.replace(",", "\x01"),
    "a header that begins like an orc file": "ORCID," + CLEAN.replace("\n", "\nx,", 2),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_gives_the_same_events_however_it_was_saved(read, content):
    assert read(content) == read(gzip.compress(content.encode())) == (EXPECTED, [])


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, lambda text: pa.compress(text, "zstd", asbytes=True)])
def test_other_compressions_are_known_by_their_content(read, pack):
    assert read(pack(CLEAN.encode())) == (EXPECTED, [])


def test_orc_and_avro_files_are_known_by_their_content(read):
    as_orc, as_avro = io.BytesIO(), io.BytesIO()
    orc.write_table(pa.Table.from_pylist(RECORDS), as_orc)
    fields = [{"name": name, "type": ["string", "long", "double"]} for name in RECORDS[0]]
    fastavro.writer(as_avro, {"type": "record", "name": "Rating", "fields": fields}, RECORDS, codec="deflate")
    assert read(as_orc.getvalue()) == read(as_avro.getvalue()) == (EXPECTED, [])


def test_a_json_array_that_breaks_off_says_where(read):
    with pytest.raises(InputError, match="line 12: the JSON breaks off in record 2"):
        read(json.dumps(RECORDS, indent=1)[:-9])


def test_parquet_is_known_by_its_content(read):
    buffer = pa.BufferOutputStream()
    pq.write_table(
        pa.table(
            {
                "user": [7.0],
                "item": [b"101"],
                "rating": pa.array([4.1], pa.float32()),
                "time": pa.array([datetime(2024, 2, 1)], pa.timestamp("ns")),
            }
        ),
        buffer,
    )
    assert read(buffer.getvalue().to_pybytes()) == ([Rating("rate", "7", "101", 4.1, WHEN[1])], [])


def test_other_encodings_are_named_not_guessed(read):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode("utf-16"))
    events, (refusal,) = read(CLEAN.encode("cp1252"))
    assert events == EXPECTED[:1] and "line 3" in refusal and "--encoding" in refusal
    assert (
        read(CLEAN.encode("utf-16"), encoding="utf-16")
        == read(CLEAN.encode("cp1252"), encoding="cp1252")
        == (EXPECTED, [])
    )


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1,2,3,March 2024", "not a whole date"),
        ("1,2,3,1.71136E+12", "rounded the time"),
        ("8.94911E+18,2,3,", "rounded the id"),
        ("1,2,4,5,1711362600", "5 cells"),
        ("1,2,NaN,", "not a number"),
        (",2,3,", "user_id is missing"),
        ('1,"2,3,\n4,5,6,', "quotes"),
        (f"1,{'x' * 300},3,", "256"),
    ],
)
def test_a_bad_line_is_refused_by_number_and_the_rest_is_read(read, line, reason):
    events, (refusal,) = read(f"{CLEAN}{line}\n")
    assert events == EXPECTED and "line 4" in refusal and reason in refusal


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("personId,contentId\n1,2\n", "--columns user_id=NAME"),
        ("user,item,rating,Rating\n1,2,3,4\n", "two columns"),
        ('<?xml version="1.0"?><a b="1" c="2"/>', "XML"),
        (b"PAR1....", "as Parquet"),
        (b"Obj\x01....", "as Avro"),
        (b"PK\x03\x04....", "workbook"),
        (gzip.compress(CLEAN.encode() * 99)[:-20], "Cannot read"),
        ("just some words".replace(" ", "_"), "no columns"),
    ],
)
def test_an_unusable_file_gets_a_message_that_names_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_columns_are_mapped_and_lines_without_a_time_rise_by_a_microsecond(read):
    events, _ = read("personId,contentId\n1,2\n1,2\n1,3\n", mapping="user_id=personId,item_id=contentId")
    times = [event[4] for event in events]
    assert times == list(range(times[0], times[0] + 3)) and times[-1] <= time.time() * 1e6


@pytest.mark.parametrize("cell", ["[0.5, -1.25]", "{0.5,-1.25}", "[ 5e-01 -1.25 ]", "0,5; -1,25", "0,5 -1,25"])
def test_a_vector_is_read_however_it_was_printed(read, cell):
    (article,), _ = read(f'id,title,embedding\n1,Title,"{cell}"\n', "articles")
    assert article.vector == [0.5, -1.25]


def test_articles_keep_their_line_breaks_and_get_keywords_from_a_plain_list(read):
    (article,), _ = read(
        'ID;Category;Headline;Body;Keywords\r\n007;sport;"A; title";"One\r\nTwo";Goal, Cup\r\n', "articles"
    )
    assert (article.article_id, article.channel_id, article.title, article.text) == (
        "007",
        "sport",
        "A; title",
        "One\nTwo",
    )
    assert article.keywords == pytest.approx({"goal": 0.5**0.5, "cup": 0.5**0.5})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "path", "encoding"),
    [
        *(
            ("ratings", path, "utf-8")
            for path in (
                "ml-latest-small/ratings.csv.gz",
                "ml-latest-small/tags.csv",
                "ml-1m-pairs/pairs.csv.gz",
                "globo-clicks/clicks.csv.gz",
                "stackexchange-ai/events.csv",
            )
        ),
        *(
            ("articles", path, "utf-8")
            for path in (
                "bbc-news/articles.jsonl.gz",
                "sogou-news/articles.jsonl.gz",
                "stackexchange-ai/articles.jsonl",
                "ml-latest-small/movies.csv",
            )
        ),
        ("articles", "ml-1m-pairs/movies.dat", "latin-1"),
    ],
)
def test_the_public_data_sets_load_as_they_are(kind, path, encoding):
    source = EventFiles([shared(f"data/{path}")], encoding=encoding)
    assert sum(1 for _ in itertools.islice(getattr(source, kind)(), 20_000)) > 600
    assert source.refusals.first == []


def test_publish_sends_the_good_lines_and_reports_the_others(site, tmp_path):
    (file := tmp_path / "ratings.csv").write_text(CLEAN + "1,2,bad,\n" * 25)
    result = site.cli("publish", "ratings", file, "--refused", tmp_path / "refused.txt")
    assert (result.status, result.out) == (1, "Published 2 ratings. Refused 25 lines.\n")
    assert len((tmp_path / "refused.txt").read_text().splitlines()) == 25
    assert site.cli("publish", "ratings", file, tmp_path / "absent.csv").status == 2
    assert site.status()["lag"] == 2


def test_publish_holds_only_a_piece_of_a_file_in_memory(site, tmp_path, monkeypatch):
    monkeypatch.setitem(publish.RECORDS_PER_PIECE, "ratings", 200)
    monkeypatch.setattr(RatingReader, "rows_per_piece", 200)
    (file := tmp_path / "large.csv").write_text("".join(f"{'u' * 200}{line},{'i' * 200},1\n" for line in range(20_000)))
    tracemalloc.start()
    try:
        assert (
            publish.publish(site.settings, "ratings", (record for record, _ in EventFiles([file]).ratings())) == 20_000
        )
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 4
    finally:
        tracemalloc.stop()


def test_a_large_file_goes_through_sparks_kafka_sink(real_site, monkeypatch):
    monkeypatch.setitem(publish.RECORDS_PER_PIECE, "ratings", 1)
    assert real_site.cli("publish", "ratings", "docs/example-ratings.csv").out == "Published 21 ratings.\n"
    real_site.drain()
    assert len(real_site.counts()) == 36


def test_exported_text_is_no_formula_and_reads_back_the_same(site, read):
    ids = ["=cmd()", "+1+1", "@x", "-2", "-8949113594875411859", 'a,"b"\rc']
    site.commit([{"user_id": each, "item_id": each, "rating": -1} for each in ids])
    assert {row[1] for row in site.export("ratings")} == {"'=cmd()", "'+1+1", "'@x", *ids[3:]}
    assert {event[1] for event in read(site.cli("export", "ratings").out)[0]} == set(ids)


@given(st.lists(st.text("'\"=+-@# \t\r\n\xa0\\N,;|:a1.", min_size=1, max_size=5) | st.text(min_size=1), min_size=1))
@example(["'=x", " a ", "\tb", "\\N", "# c", "'-2", "1.5E+11", '="7"', "user_id", "7.0", "'007", "''1"])
def test_any_exported_id_is_published_as_the_same_id(read, ids):
    text = io.StringIO()
    write_csv(text, ("user_id", "item_id", "rating"), ((as_text(each), as_text(each), 1) for each in ids))
    events, refusals = read(text.getvalue())
    assert ([event[1:3] for event in events], refusals) == ([(each, each) for each in ids], [])


def test_an_empty_store_exports_just_the_header(site):
    assert site.cli("export", "counts").out == "item_a,item_b,count\n"
    assert site.cli("export", "rejects") == (0, "", "")
    assert not site.home.exists()


def test_settings_come_from_a_windows_file_under_the_environment(tmp_path):
    (file := tmp_path / "tandem.toml").write_bytes("\ufeff[ratings]\r\nhistory = 7\r\n[hbase]\r\nport = 1\r\n".encode())
    settings = load_settings(file, {"TANDEM_HBASE__PORT": "2", "TANDEM_HBASE__TABLE_PREFIX": "007"})
    assert (settings.ratings.history, settings.hbase.port, settings.hbase.table_prefix) == (7, 2, "007")


@pytest.mark.parametrize(
    ("toml", "environment", "message"),
    [
        ("[ratings]\nhistroy = 1", {}, "ratings.histroy is not a setting"),
        ("[rating]", {}, "rating is not a setting"),
        ("", {"TANDEM_KAFKA_BOOTSTRAP_SERVERS": "x"}, "TANDEM_KAFKA_BOOTSTRAP_SERVERS is not a setting"),
        ("", {"TANDEM_RATINGS__HISTORY": "0"}, "ratings.history"),
        ("", {"TANDEM_RATINGS__SIMILARITY": "jaccard"}, "one of binary_cosine"),
        ('[ranking]\npreset = "news"', {}, "ranking.preset is not a setting.* delete that line"),
        ('home = "C:\\Users"', {}, "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, toml, environment, message):
    (file := tmp_path / "tandem.toml").write_text(toml)
    with pytest.raises(InputError, match=message):
        load_settings(file, environment)
