"""Rotation, adequacy, a published matrix and cross-validation."""

import numpy as np
import pandas as pd
import pytest

import pcaserve
from tests.support.matrices import close, correlated

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.errors.PcaserveWarning")

X = correlated(200, 6)
NAMES = list("abcdef")
R = pd.DataFrame(np.corrcoef(X.T), NAMES, NAMES)
SURVEY = {"n_components": 2, "rotation": "promax", "include": "adequacy,communalities"}


@pytest.mark.parametrize("scaling", ["standard", "none"])
@pytest.mark.parametrize("rotation", ["varimax", "promax"])
def test_rotated_scores_belong_to_the_rotated_loadings(rotation, scaling):
    options = {"n_components": 3, "scaling": scaling, "alpha": 0.05}
    plain, model = pcaserve.fit(X, **options), pcaserve.fit(X, rotation=rotation, **options)
    related = model.component_correlations if rotation == "promax" else np.eye(3)
    close(np.cov(model.scores.T), related)
    close(model.scores @ model.rotated_loadings, plain.scores @ plain.components)
    close(model.rotated_variance.sum(), plain.explained_variance.sum())
    assert (np.diff(model.rotated_variance) < 0).all()
    close(model.transform(X, n_components=2), model.scores[:, :2])
    close(model.inverse_transform(model.scores), plain.reconstruct(X))
    close(model.reconstruct(X, n_components=2), plain.reconstruct(X, n_components=2))
    for name in ("t2", "spe"):
        close(model.diagnose(X)[name], plain.diagnose(X)[name])


def test_plots_and_files_name_the_rotated_axes(api):
    model = api.fit(X, n_components=3, rotation="varimax")
    path = f"/v1/models/{model['id']}"
    for kind in ("scores", "biplot", "circle", "loadings"):
        svg = api.request("POST", f"{path}/plots/{kind}.svg", X).text
        assert f"RC2 ({model['rotated_variance'][1] / 6:.1%})" in svg
    scores = api.request("POST", f"{path}/transform", X, format="csv").text
    assert scores.startswith("RC1,RC2,RC3")
    close(
        api.apply(model, "inverse-transform", scores)["data"],
        api.apply(model, "reconstruct", X)["data"],
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (X[:5], "rows"),
        (np.column_stack([X, X.sum(axis=1)]), "combination"),
        (np.column_stack([X, np.ones(200)]), "constant"),
    ],
)
def test_adequacy_is_null_where_it_has_no_meaning(api, values, cause):
    model = api.fit(values, include="adequacy")
    assert set(model["adequacy"].values()) == {None}
    messages = {warning["code"]: warning["message"] for warning in model["warnings"]}
    assert cause in messages["singular_correlations"]


def lower(matrix):
    return matrix.where(np.tri(6, dtype=bool))


@pytest.mark.parametrize(
    "body",
    [
        R.to_csv(),
        R.to_csv(index=False),
        R.values,
        np.tril(R.values),
        lower(R).to_csv(),
        lower(R).T.to_csv(),
        lower(R).to_csv(header=False, index=False),
        R.where(np.tri(6, k=-1, dtype=bool)).to_csv(),
        "\n".join(line.rstrip(",") for line in lower(R).to_csv().splitlines()),
        "\n".join(" ".join(map(str, row[: at + 1])) for at, row in enumerate(R.values.tolist())),
        [row[: at + 1] for at, row in enumerate(R.values.tolist())],
        {"columns": NAMES, "data": [row[: at + 1] for at, row in enumerate(R.values.tolist())]},
    ],
    ids=range(12),
)
def test_a_correlation_matrix_gives_what_its_rows_give(api, body):
    wanted = api.fit(X, **SURVEY)
    model = api.fit(body, matrix="correlation", n_samples=200, **SURVEY)
    for name in ("components", "explained_variance", "rotated_loadings", "communalities"):
        close(model[name], wanted[name], 1e-8)
    close(model["adequacy"]["bartlett"]["chi2"], wanted["adequacy"]["bartlett"]["chi2"])
    assert (model["mean"], "scores" in model) == (None, False)


@pytest.mark.parametrize("scaling", ["standard", "none", "pareto"])
def test_part_of_a_covariance_matrix_gives_what_those_columns_give(scaling):
    frame = pd.DataFrame(X, columns=NAMES)
    options = {"scaling": scaling, "features": "e,a,c", "select": "parallel"}
    model = pcaserve.fit(frame.cov(), matrix="covariance", n_samples=200, **options)
    wanted = pcaserve.fit(frame, **options)
    close(model.components, wanted.components)
    close(model.explained_variance, wanted.explained_variance)


def test_a_model_of_a_matrix_takes_no_rows(api):
    path = f"/v1/models/{api.fit(R.values, matrix='correlation', n_samples=200)['id']}"
    for action in ("transform", "diagnose", "reconstruct", "inverse-transform", "report"):
        assert api.refused(f"{path}/{action}", X)["code"] == "no_mean"
    assert api.request("GET", f"{path}/report").is_success
    assert (
        api.post("/v1/models/import", api.request("GET", f"{path}/export").content)["mean"] is None
    )


@pytest.mark.parametrize(
    ("rows", "code", "column"),
    [
        (
            [[1, 0.9, 0.9, 0], [0.9, 1, -0.9, 0], [0.9, -0.9, 1, 0], [0, 0, 0, 1]],
            "invalid_matrix",
            2,
        ),
        ([[1, 1.2], [1.2, 1]], "invalid_matrix", 1),
        ([[1, 0.2], [0.2, 4]], "invalid_matrix", 1),
        ([[1, 0.2], [0.3, 1]], "not_symmetric", 1),
        ([[1, 0.2, None], [0.2, 1, 0.1], [None, 0.1, 1]], "missing_value", 2),
        ([[1, 0.2], [0.2, 1], [5, 6]], "not_symmetric", None),
    ],
)
def test_an_impossible_matrix_is_refused_with_its_place(api, rows, code, column):
    problem = api.refused("/v1/models", rows, matrix="correlation", n_samples=50)
    assert (problem["code"], problem.get("column")) == (code, column)


@pytest.mark.parametrize("scaling", ["standard", "none", "pareto", "minmax"])
@pytest.mark.parametrize(("rows", "columns", "noise"), [(200, 12, 0.3), (40, 100, 0.3), (99, 9, 0)])
def test_cross_validation_finds_a_planted_rank(scaling, rows, columns, noise):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 3)) @ random.normal(size=(3, columns))
    values += noise * random.normal(size=values.shape) + 50
    assert pcaserve.fit(values, select="cv", scaling=scaling).n_components == 3


def test_mle_warns_under_scaling_alone(api):
    assert [each["code"] for each in api.fit(X, select="mle")["warnings"]] == ["mle_with_scaling"]
    assert not api.fit(X, select="mle", scaling="none")["warnings"]
