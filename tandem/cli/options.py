"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ColumnNames = Annotated[
    str, typer.Option("--columns", help="Columns with unusual names: `user_id=personId,item_id=contentId`.")
]
Encoding = Annotated[str, typer.Option(help="The encoding of text files.")]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read a date such as 01/02/2024.")
]
