"""The totals as people read them. `tandem results` and the HTTP API print these as JSON."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from tandem.measuring.statistics import chance_of_split, difference, estimate
from tandem.measuring.totals import MOST_PLACEMENTS, OTHER, latest_points, overall
from tandem.schemas.measuring import Tally, Totals
from tandem.schemas.times import SECOND, format_time

UNLIKELY_SPLIT = 0.001
FEWEST_CLICKS = 10  # in all variants together, for a verdict
OVERLAP = 60 * SECOND  # for which two designs may both be served, as when servers are restarted in turn


class Figures(Struct, kw_only=True):
    """`clicks` counts the lists that were clicked. `low` and `high` bound `click_rate` at 95%."""

    users: int
    lists: int
    clicks: int
    click_rate: float
    low: float
    high: float


class Row(Figures):
    placement: str
    variant: str | None


class VariantResult(Figures):
    """Over all placements."""

    variant: str
    share: float


class ExperimentResult(Struct):
    name: str
    first_list: str
    last_list: str
    variants: list[VariantResult]


class Comparison(Struct):
    """One variant's click rate less another's."""

    variant: str
    against: str
    difference: float
    low: float
    high: float


class Verdict(Struct):
    state: Literal["ahead", "too_early"]
    ahead: str | None
    text: str
    comparisons: list[Comparison]


class RunningTotal(Struct):
    time: str
    variant: str | None
    lists: int
    clicks: int
    click_rate: float
    low: float
    high: float


class Results(Struct):
    enabled: bool
    simulated: bool
    rows: list[Row] = []
    experiment: ExperimentResult | None = None
    verdict: Verdict | None = None
    series: list[RunningTotal] = []
    experiments: list[str] = []
    warnings: list[str] = []


def fill_in(results: Results, totals: Totals, others: Sequence[Totals], min_users: int) -> None:
    """With one design's totals. `others` are those of the other designs that are kept."""
    tallies = sorted(totals.tallies.values(), key=lambda each: (each.placement or "", each.variant or ""))
    results.rows = [
        Row(each.placement, each.variant, **_figures(each)) for each in tallies if each.placement and each.sums
    ]
    results.simulated |= totals.simulated
    points = [each for each in totals.series if each.time < totals.updated] + latest_points(totals)
    results.series = [
        RunningTotal(format_time(p.time), p.variant, p.lists, p.clicks, p.clicks / p.lists, p.low, p.high)
        for p in points
    ]
    if totals.design.name:
        shares, by_variant = totals.design.shares, {str(name): each for name, each in overall(totals).items()}
        variants = [VariantResult(name, shares[name], **_figures(each)) for name, each in by_variant.items()]
        times = format_time(totals.first_list), format_time(totals.last_list)
        results.experiment = ExperimentResult(totals.design.name, *times, variants)
        results.verdict = verdict(by_variant, min_users)
        results.warnings += _about_the_split(variants)
    results.warnings += _about_other_designs(totals, others)
    if any(row.placement == OTHER for row in results.rows):
        results.warnings.append(
            f"There are more than {MOST_PLACEMENTS} placements, so the later ones are counted together as {OTHER}."
            " A placement should name a place on the site, and hold no id."
        )


def verdict(tallies: Mapping[str, Tally], min_users: int) -> Verdict:
    """A variant is ahead if its interval against each of the others lies above zero."""
    estimates = {name: estimate(each.sums) for name, each in tallies.items()}
    smallest = min(tallies, key=lambda name: tallies[name].users)
    if (users := tallies[smallest].users) < min_users or not all(each.freedom for each in estimates.values()):
        reason = f"each variant needs {min_users:,} users, and {smallest} has {users:,}"
        return Verdict("too_early", None, f"It is too early to tell: {reason}.", [])
    if sum(each.clicks for each in estimates.values()) < FEWEST_CLICKS:
        return Verdict("too_early", None, f"It is too early to tell: there are fewer than {FEWEST_CLICKS} clicks.", [])
    leader, *rest = sorted(estimates, key=lambda name: -estimates[name].rate)
    pairs = math.comb(len(estimates), 2)  # Any pair could have been the one that is shown.
    comparisons = [Comparison(leader, name, *difference(estimates[leader], estimates[name], pairs)) for name in rest]
    closest = min(comparisons, key=lambda each: each.low)
    gap = (
        f"{100 * closest.difference:.2f} percentage points above that of {closest.against}"
        f" (95% interval: {100 * closest.low:.2f} to {100 * closest.high:.2f})"
    )
    if closest.low > 0:
        return Verdict("ahead", leader, f"Variant {leader} is ahead. Its click rate is {gap}.", comparisons)
    text = f"It is too early to tell. The click rate of {leader} is {gap}, which may be chance."
    return Verdict("too_early", None, text, comparisons)


def _figures(tally: Tally) -> dict[str, Any]:
    found = estimate(tally.sums)
    counts = {"users": tally.users, "lists": found.lists, "clicks": found.clicks}
    return {**counts, "click_rate": found.rate, "low": found.low, "high": found.high}


def _about_the_split(variants: Sequence[VariantResult]) -> Iterator[str]:
    users = [each.users for each in variants]
    if chance_of_split(users, [each.share for each in variants]) < UNLIKELY_SPLIT:
        split = ", ".join(f"{v.variant} has {v.users / sum(users):.1%} in place of {v.share:.1%}" for v in variants)
        yield (
            f"The split of users is not the one that was asked for (a sample ratio mismatch): {split}. Do not trust"
            " the comparison until you know why. One variant's requests may be failing."
        )


def _about_other_designs(totals: Totals, others: Sequence[Totals]) -> Iterator[str]:
    name = totals.design.name
    if any(each.design.name == name for each in others):
        yield (
            f"The experiment {name} was changed, so these results count only its present form, first served at"
            f" {format_time(totals.first_list // SECOND * SECOND)}. Its users have seen the earlier form too. A new"
            " name shuffles them anew."
        )
    since = max(totals.first_list + OVERLAP, totals.last_list - OVERLAP)
    if any(each.last_list > since and each.first_list < totals.last_list - OVERLAP for each in others):
        yield (
            "Lists are also being served under other settings of [experiment], and are counted apart. Give every"
            " server the same settings."
        )
