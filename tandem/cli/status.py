"""`tandem status`."""

from typing import Any

import typer

from tandem.cli.console import complain, print_json, print_table, print_text
from tandem.cli.options import AsJson
from tandem.errors import UnreachableError
from tandem.settings import load_settings
from tandem.sources import KINDS

app = typer.Typer()
PROGRESS = {"Writer": "writer", "Last commit": "last_commit", "Lag": "lag", "Events": "events", "Rejects": "rejects"}


@app.command(epilog="Example: `tandem status --json`")
def status(as_json: AsJson = False) -> None:
    """Show the stream's health, how far it is, the nightly jobs, and what needs attention."""
    from tandem.serving.status.health import without_store
    from tandem.serving.status.pipeline import read_status

    try:
        found = read_status(load_settings())
    except UnreachableError as error:
        health = without_store(error)
        print_json({"health": health, "problems": [health.cause]}) if as_json else print(f"Health: {health.state}.")
        raise
    (print_json if as_json else _show_status)(found)
    for problem in found["problems"]:
        complain(problem)
    raise typer.Exit(1 if found["problems"] else 0)


def _show_status(found: dict[str, Any]) -> None:
    health = found["health"]
    since = f", since {_to_the_second(health['since'])}" if health["since"] else ""
    print_text(f"Health: {health['state']}{since}. {health['cause'] or ''}".strip())
    print()
    _show_streams(found)
    jobs = ((name, job["state"], _to_the_second(job["time"]), job["reason"]) for name, job in found["jobs"].items())
    print()
    print_table("Nightly jobs", ("Job", "State", "When", "Reason"), jobs)
    if rejects := [(kind, each["count"], each["reason"]) for kind in KINDS for each in found[kind]["reject_reasons"]]:
        print()
        print_table("Rejects by reason", ("Topic", "Records", "Reason"), rejects)
    print(f"\nLists come from {found['ranking']['summary']}.")


def _to_the_second(time: str | None) -> str | None:
    return time and f"{time[:19]}Z"


def _show_streams(found: dict[str, Any]) -> None:
    ratings, articles = found["ratings"], found["articles"]
    kinds = [kind for kind in found["health"]["streams"] if kind in found]
    rows = {"State": {kind: found["health"]["streams"][kind]["state"] for kind in kinds}}
    rows |= {
        label: {kind: "none" if found[kind][key] is None else found[kind][key] for kind in kinds}
        for label, key in PROGRESS.items()
    }
    for kind in kinds:
        rows["Last commit"][kind] = _to_the_second(found[kind]["last_commit"]) or "none"
        if found[kind]["gaps"]:
            rows["Lag"][kind] = f"{found[kind]['lag']:,}, after a gap"
    if ratings["skipped"]:
        rows["Skipped types"] = {
            "ratings": ", ".join(f"{name} {count:,}" for name, count in ratings["skipped"].items())
        }
    if waiting := {kind: count for kind in ("articles", "items") if (count := found[kind]["embargoed"])}:
        rows["Under embargo"] = {kind: f"{count:,} dated ahead" for kind, count in waiting.items()}
    version = f"version {articles['model_version']}, {len(articles['channels'])} channels"
    rows |= {
        "Stored": {
            "ratings": "{users:,} users, {items:,} items, {ratings:,} ratings".format(**ratings),
            "articles": "{articles:,} articles, {embedded:,} embedded".format(**articles),
            "items": f"{found['items']['items']:,} items",
        },
        "Waiting": {
            "ratings": f"{ratings['waiting_rows']:,} lists to re-rank",
            "articles": "{no_model:,} without a model, {no_known_keyword:,} without a known keyword".format(**articles),
        },
        "Model": {
            "ratings": ratings["similarity"] or "none",
            "articles": version if articles["model_version"] else "none",
        },
    }
    table = ((label, *map(row.get, kinds)) for label, row in rows.items())
    print_table(f"From {found['source']} to {found['store']}", ("", *map(str.capitalize, kinds)), table)
