import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.support.matrices import R, close, correlated, like

PARALLEL = [[0, 1, 0], [0, 2, 0], [0, 3, 0], [1, 1.5, 1], [1, 2.5, 1], [1, 3.5, 1]]


def test_mass_s_penguins(api, public_data, expected):
    path, wanted = public_data / "tables/penguins.csv", expected["penguins"]
    model = api.fit(
        path.read_bytes(), method="lda", label="species", exclude="year", missing="drop"
    )
    scaling = np.array(wanted["lda_scaling_by_component"])
    close(like(np.array(model["components"]) / model["scale"], scaling), scaling)
    close(model["explained_variance_ratio"], wanted["lda_ratio"])
    close(np.abs(model["scores"][0]), wanted["lda_first_row_scores"])

    reply = api.apply(model, "predict", path.read_bytes(), missing="drop")
    species = pd.read_csv(path)["species"][reply["index"]]
    assert (species == reply["labels"]).sum() == wanted["lda_rows_classified_right"]


def test_probabilities_use_every_axis_and_the_priors(api):
    classes = np.arange(400) % 7 % 4
    values = correlated(400, 5) + 5 * correlated(4, 5, seed=1)[classes] / 10
    model = api.fit(np.c_[values, classes], method="lda", label=5, n_components=1)
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(values, classes)
    evidence = oracle.decision_function(values) - np.log(oracle.priors_)
    odds = oracle.priors_ * np.exp(
        (evidence - evidence.max(axis=1)[:, None]) * 396 / 400
    )  # n − classes
    close(
        api.apply(model, "predict", values)["probabilities"], odds / odds.sum(axis=1)[:, None], 1e-8
    )
    assert np.shape(api.apply(model, "transform", values)["scores"]) == (400, 1)


def test_a_perfect_separator_is_kept(api):
    model = api.fit(PARALLEL, method="lda", label=2)
    assert api.apply(model, "predict", PARALLEL)["labels"] == [0, 0, 0, 1, 1, 1]


def test_more_columns_than_rows(api):
    rows = np.c_[correlated(9, 40), np.arange(9) % 3]
    model = api.fit(rows, method="lda", label=40)
    assert api.apply(model, "predict", rows)["labels"] == [0, 1, 2] * 3


def test_weights_are_copies(api):
    rows, counts = np.c_[correlated(20, 3), np.arange(20) % 3], np.arange(20) % 4
    weighted = api.fit(np.c_[rows, counts], method="lda", label=3, weights=4)
    copied = api.fit(np.repeat(rows, counts, axis=0), method="lda", label=3)
    for name in ("components", "priors", "singular_values"):
        close(weighted[name], copied[name])


@pytest.mark.parametrize(
    ("rows", "options", "code"),
    [
        (PARALLEL, {}, "invalid_classes"),
        (PARALLEL[:3], {"label": 2}, "invalid_classes"),
        (PARALLEL, {"label": 1}, "invalid_classes"),
        ([*PARALLEL, [1, 1, None]], {"label": 2}, "missing_value"),
        (PARALLEL, {"label": 2, "n_components": 2}, "too_many_components"),
        (PARALLEL, {"label": 2, "whiten": True}, "wrong_method"),
    ],
)
def test_bad_fits(api, rows, options, code):
    assert api.refused("/v1/models", rows, method="lda", **options)["code"] == code


def test_calls_that_make_no_sense_for_the_method(api):
    lda, pca = api.fit(PARALLEL, method="lda", label=2)["id"], api.fit(R)["id"]
    paths = [
        f"{lda}/{call}" for call in ("inverse-transform", "reconstruct", "diagnose", "calibrate")
    ]
    for path in [*paths, f"{pca}/predict"]:
        assert api.refused(f"/v1/models/{path}", R)["code"] == "wrong_method"
