"""Charts for the docs, in one style."""

import contextlib

from matplotlib.figure import Figure

from benchmarks.harness import DOCS


@contextlib.contextmanager
def chart(name, *, x="", y="", panels=1):
    """Gives the axes to draw on, and then writes `docs/charts/<name>.png`."""
    figure = Figure((8, 3), layout="constrained")
    yield figure.subplots(1, panels)
    for axes in figure.axes:
        axes.set(xlabel=x, ylabel=y)
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        figure.legend(
            handles, labels, loc="outside upper center", ncols=2 if len("".join(labels)) > 60 else 4, frameon=False
        )
    (DOCS / "charts").mkdir(exist_ok=True)
    figure.savefig(DOCS / "charts" / f"{name}.png", dpi=100)
