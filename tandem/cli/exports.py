"""`tandem export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from tandem.cli.console import log, working
from tandem.cli.options import Encoding
from tandem.cli.rules import with_rules
from tandem.errors import InputError
from tandem.schemas.rules import NO_FILTERS, Filters
from tandem.settings import load_settings

app = typer.Typer()
Export = Literal[
    "events",
    "ratings",
    "counts",
    "neighbours",
    "recommendations",
    "article-vectors",
    "article-similarity",
    "rejects",
    "training",
    "impressions",
]


@app.command(epilog="Example: `tandem export recommendations -n 5 --users subscribers.csv --output mail.picks`")
@with_rules
def export(
    what: Annotated[Export, typer.Argument(metavar="WHAT", help=f"One of {', '.join(get_args(Export))}.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[FOLDER]", help="For `training` and `impressions`.")] = None,
    n: Annotated[int, typer.Option("-n", metavar="COUNT", min=1, help="Recommendations for each user.")] = 10,
    users: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Recommend only to these users: a file with one id a line.")
    ] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Export only this user's events.")] = None,
    encoding: Encoding = "utf-8",
    output: Annotated[
        str, typer.Option(metavar="FOLDER|DB.TABLE", help="Write the recommendations as Parquet, or as a Hive table.")
    ] = "",
    *,
    filters: Filters,
) -> None:
    """Write the events or part of the store to standard output, or many users' lists to a folder or a table."""
    settings = load_settings()
    if user is not None and what != "events":
        raise InputError("--user goes with events. For recommendations, --users takes a file of ids.")
    if what != "recommendations" and (users or output or filters != NO_FILTERS):
        raise InputError(f"--users, --output and the rules go with recommendations. {what} go to standard output.")
    if filters.fields or filters.cursor or filters.max_impressions:
        raise InputError("An export cannot obey --fields, --cursor or --max-impressions.")
    if (what in ("training", "impressions")) != (folder is not None):
        raise InputError("A folder goes with training and impressions, which need one: `tandem export training out`.")
    if folder and what == "impressions":
        from tandem.serving.exports.impressions_file import export_impressions

        with working("Reading the served lists"):
            log.info("Wrote %s lists to %s", f"{export_impressions(settings, folder):,}", folder)
        return
    if folder:
        from tandem.batch.learning.training_export import export_training

        with working("Replaying the journal") as progress:
            log.info("Wrote %s questions to %s", f"{export_training(settings, folder, progress):,}", folder)
        return
    if what == "events":
        from tandem.serving.exports.events import export_events

        export_events(settings, sys.stdout, user)
        return
    if what != "recommendations":
        from tandem.serving.exports.store import Exports

        getattr(Exports(settings, sys.stdout), what.replace("-", "_"))()
        return
    from tandem.batch.export_outputs import open_output
    from tandem.batch.exports import ListExport

    lists, named = ListExport(settings, n, filters), _read_users(users, encoding) if users else None
    with working("Scoring every user" if named is None else f"Scoring {len(named):,} users"):
        if output:
            lists.write_parquet(named, target := open_output(settings, output))
            log.info("Wrote %s", target.folder.uri.removeprefix("file://"))
        else:
            lists.write_csv(named, sys.stdout)


def _read_users(file: Path, encoding: str) -> list[str]:
    from tandem.sources.files.events import EventFiles

    source = EventFiles([file], encoding=encoding)
    users = list(dict.fromkeys(source.users()))
    if source.refusals.count:
        raise InputError(source.refusals.first[0])
    if not users:
        log.warning("%s names no user, so the export is empty", file)
    return users
