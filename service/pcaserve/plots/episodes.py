"""The lasting alarms among the rows that are drawn."""

from dataclasses import dataclass

import numpy as np

from pcaserve.engine.causes import Index
from pcaserve.models import alarms
from pcaserve.models.descriptions import Cause
from pcaserve.plots.subject import Subject, strongest

MOST_EPISODES = 20


@dataclass(frozen=True)
class Episode:
    """`first` and `last` are positions among the rows drawn. Each cause has its column's name."""

    number: int
    first: int
    last: int
    causes: list[tuple[str, Cause]]

    @property
    def length(self) -> int:
        return self.last - self.first + 1


def longest(subject: Subject) -> tuple[list[Episode], int]:
    """The longest episodes, in the order of the rows, and how many there are in all."""
    limits, preparation = subject.model.method.limits, subject.model.preparation
    if limits is None or subject.rows is None:
        return [], 0
    passed = [values > subject.limits[name] for name, values in subject.statistics.items()]
    _, starts, ends = alarms.lasting(np.logical_or.reduce(passed), subject.row_numbers, subject.run)
    if not len(starts):
        return [], 0
    chosen = np.sort(strongest((ends - starts).astype(float), MOST_EPISODES))
    index = Index(subject.pca, limits, preparation.origins)
    rows = subject.posted
    explainer = alarms.Explainer(index, preparation, subject.rows, rows, rows.values)
    explained = explainer.episodes(starts[chosen], ends[chosen], subject.run)
    names = dict(zip(rows.columns.positions, subject.short_column_names, strict=True))
    episodes = []
    for at, found in zip(chosen.tolist(), explained, strict=True):
        causes = [(names[cause["column"]], cause) for cause in found["causes"]]
        episodes.append(Episode(at + 1, int(starts[at]), int(ends[at]), causes))
    return episodes, len(starts)
