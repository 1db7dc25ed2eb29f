"""The `ranking` part of the status: what makes the lists, and how learning last went."""

import functools
from typing import Any

import msgspec

from tandem.cooccurrence.pace import Pace
from tandem.errors import DamagedError, InputError, MovedError
from tandem.model.rankers import NO_MODEL, Model
from tandem.ranking.components import Components
from tandem.schemas.commits import Generation
from tandem.schemas.ranker import NEW
from tandem.schemas.times import HOUR, format_time
from tandem.serving.reader import scoring_of
from tandem.settings import Settings
from tandem.store.base import Store
from tandem.store.experiments import running_experiment
from tandem.store.item_statistics import StatisticsFeed
from tandem.store.rankers import learning_record, read_model

MILLISECONDS_PER_PACE = 600_000
PACES = {
    "news": "the items that people turn to are about {age:,.0f} hours old",
    "catalogue": "items last a long time",
    "unknown": "there are too few events to tell how long items last",
    "no times": "the ratings have no usable times",
}

_last_pace: dict[object, Pace] = {}
_components = functools.cache(Components)


def ranking_status(store: Store, settings: Settings, generation: Generation | None) -> dict[str, Any]:
    """`summary` says it all in one line. `problems` names each model that should serve and cannot."""
    scoring = scoring_of(settings.ranking.scoring, generation.parameters.ranking if generation else None)
    record = learning_record(store).read()
    learning, last, pace = record.state, record.state.last, (generation and _pace(store, generation)) or Pace("unknown")
    models, problems = {0: NO_MODEL}, []
    for version in {learning.version, *running_experiment(settings, store).models} - {0}:
        try:
            _components(settings.ranking.plugins).check(model := Model.of(version, read_model(store, version)))
            models[version] = model
        except (DamagedError, InputError) as error:
            advice = "Mend that, or replace the model with `tandem learn` or `tandem models use`."
            problems.append(f"{error} The blend serves in its place. {advice}")
    model = models.get(learning.version, NO_MODEL)
    scorers = {kind: each if isinstance(each, str) else "learned" for kind, each in model.scorers.items()}
    serving = scorers.get(NEW, "blend") if scoring == "auto" else scoring
    ease = generation is not None and bool(
        generation.fitted_below or (learning.fitted_generation == generation.name and learning.fitted_below)
    )

    summary = f"the scoring {serving}"
    if serving == "learned":
        summary = f"the ranker learned at {format_time(1000 * model.version)}" if model.version else "no ranker yet"
    elif serving == "blend":
        why = PACES[pace.kind].format(age=pace.age / HOUR)
        summary = (
            f"the {'news' if pace.kind == 'news' else 'catalogue'} blend{' with EASE' * ease}, picked because {why}"
        )
    return {
        "scoring": scoring,
        "serving": serving,
        "summary": summary,
        "scorers": scorers,
        "model": model.version or None,
        "pace": pace.kind,
        "half_life_hours": round(model.half_life / HOUR, 3) or None,
        "ease": ease,
        "learned_at": format_time(1000 * model.version) if model.version else None,
        "learning": bool(record.owner and not record.owner.is_known_dead()),
        "last_learning": last and msgspec.to_builtins(last) | {"time": format_time(last.time)},
        "problems": problems,
    }


def _pace(store: Store, generation: Generation) -> Pace | None:
    """It comes with all the item statistics and the dashboard asks every second, so it is kept while little changes."""
    key = generation.name, generation.epoch // MILLISECONDS_PER_PACE, int((generation.ratings**4).bit_length())
    if (pace := _last_pace.get(key)) is None:
        try:
            changes = StatisticsFeed(store, generation.name).follow(generation)[1]
        except MovedError:
            return None
        _last_pace.clear()
        pace = _last_pace[key] = changes[-1].pace if changes else Pace("unknown")
    return pace
