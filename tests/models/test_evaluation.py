"""Recall, against a search that compares every pair of rows directly."""

from fractions import Fraction

import numpy as np
import pytest

import pcaserve
from pcaserve.engine import neighbors
from pcaserve.scheduling import tasks
from tests.support.vectors import embeddings

ROWS = embeddings(300, 12).astype(np.float64)
metrics = pytest.mark.parametrize("metric", ["cosine", "euclidean"])


def brute_force(rows, count, metric, queries=None):
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    units = rows / np.where(lengths, lengths, 1)
    found = []
    for query in range(len(rows)) if queries is None else queries:
        if metric == "cosine":
            distances = -(units * units[query]).sum(axis=1)
        else:
            distances = np.linalg.norm(rows - rows[query], axis=1)
        distances[query] = np.inf
        found.append(set(np.argsort(distances.round(12), kind="stable")[:count].tolist()))
    return found


def check(model, rows, sizes, metric, queries=None, **options):
    result = model.evaluate(rows, dimensions=sizes, neighbors=7, metric=metric, **options)
    posted = rows[model.preparation.lead :]
    wanted = brute_force(posted, 7, metric, queries)
    for size, recall in zip(sizes, result["recall"], strict=True):
        found = brute_force(model.transform(rows, n_components=size), 7, metric, queries)
        shares = [len(a & b) / 7 for a, b in zip(wanted, found, strict=True)]
        assert recall == pytest.approx(np.mean(shares), abs=1e-12)


@metrics
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"center": False, "unit_length": True},
        {"whiten": True, "unit_length": True},
        {"rotation": "promax"},
        {"prepare": "snv,top:9"},
        {"prepare": "diff"},
    ],
    ids=str,
)
def test_recall_is_that_of_what_transform_returns(metric, options):
    check(pcaserve.fit(ROWS[:200], n_components=8, **options), ROWS, [8, 1, 3], metric)


@metrics
def test_duplicates_and_zero_vectors(metric):
    rows = np.vstack([ROWS[:40], np.zeros((9, 12)), ROWS[:20], ROWS[[0] * 12], 3 * ROWS[5:9]])
    model = pcaserve.fit(rows, center=False)
    check(model, rows, [1, 2, 5, 12], metric)
    assert model.evaluate(rows, metric=metric)["recall"][-1] == 1


@metrics
@pytest.mark.parametrize("count", [1, 3])
def test_many_rows_are_searched_as_exactly_as_few(metric, count):
    """Enough to be taken in groups, with some left over, and with near rows in one group."""
    period = neighbors.GROUPS_PER_NEIGHBOR * count
    rows = embeddings(5 * period + 37, 12).astype(np.float64)
    rows[period : 2 * period] = rows[:period] + 1e-4 * rows[2 * period : 3 * period]
    rows[-37:] = rows[3 * period : 3 * period + 37]
    queries = np.arange(len(rows))
    found = neighbors.nearest(rows, queries, count, metric)
    assert list(map(set, found.tolist())) == brute_force(rows, count, metric)


@metrics
def test_of_tied_rows_the_earlier_is_nearer(metric):
    rows = np.random.default_rng(0).integers(-1, 2, (120, 4))

    def exact(query, other):
        if metric == "euclidean":
            return int((query - other) @ (query - other))
        product = int(query @ other)
        return -Fraction(product * abs(product), int(other @ other) or 1)

    found = neighbors.nearest(rows * 0.1, np.arange(120), 6, metric)
    for at, query in enumerate(rows):
        others = sorted(set(range(120)) - {at}, key=lambda row: (exact(query, rows[row]), row))
        assert set(found[at]) == set(others[:6])


@pytest.mark.parametrize("size", [1e-170, 1, 1e160])
def test_far_clusters_keep_their_own_order(size):
    rows = ROWS + 1e8 * (np.arange(len(ROWS)) % 3)[:, None]
    found = neighbors.nearest(rows * size, np.arange(len(rows)), 5, "euclidean")
    assert list(map(set, found.tolist())) == brute_force(rows, 5, "euclidean")


def test_many_rows_are_sampled_and_searched_in_blocks(monkeypatch):
    rows = embeddings(2500, 6).astype(np.float64)
    model = pcaserve.fit(rows, center=False)
    queries = neighbors.choose_queries(len(rows))
    assert len(set(queries)) == 1000
    checkpoints = []
    monkeypatch.setattr(tasks, "checkpoint", lambda: checkpoints.append(1))
    check(model, rows, [3], "cosine", queries)
    assert len(checkpoints) >= 6


def test_gaps_are_dropped_or_filled():
    model, gappy = pcaserve.fit(ROWS, center=False), ROWS.copy()
    gappy[0, 3] = np.nan
    dropped = model.evaluate(gappy, missing="drop")
    assert dropped["dimensions"].tolist() == [8, 12]
    assert dropped["recall"].tolist() == model.evaluate(ROWS[1:])["recall"].tolist()
    assert model.evaluate(gappy, missing="model")["recall"][-1] == 1


def test_categories_have_no_distances():
    rows = [[*row, "ab"[at % 2]] for at, row in enumerate(ROWS.tolist())]
    with pytest.raises(pcaserve.PcaserveError, match="categories"):
        pcaserve.fit(rows, categorical=12).evaluate(rows)
