"""Axes that stay put, and models from other programs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import pcaserve
from tests.support.matrices import close, correlated

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.errors.PcaserveWarning")

X = correlated(300, 6)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(
    kind=pd.qcut(X[:, 0], 3, list("xyz")).astype(str)
)


def flipped(values):
    """Rows whose first component gets the other sign by the usual rule."""
    first = pcaserve.fit(values, scaling="none").components[0]
    return values * np.where(np.arange(len(first)) == np.argmin(first), 1.2, 1)


AXIS = np.array([1, -0.95, 0.1])
RANDOM = np.random.default_rng(0)
EARLY = RANDOM.normal(size=(200, 1)) * AXIS * 5 + RANDOM.normal(size=(200, 3)) * [0.3, 0.3, 1]
LATE = flipped(EARLY)
PLAIN = {"scaling": "none", "n_components": 2}


def test_a_refit_an_update_and_a_merge_keep_the_signs(api):
    old, alone = (api.fit(rows, updatable=True, **PLAIN) for rows in (EARLY, LATE))
    assert np.dot(old["components"][0], alone["components"][0]) < -0.9
    refit = api.fit(LATE, align_to=old["id"], **PLAIN)
    close(np.array(refit["scores"])[:, 0], -np.array(alone["scores"])[:, 0])
    assert refit["alignment"]["model"] == old["id"]
    close(refit["alignment"]["cosines"], np.vecdot(refit["components"], old["components"]))
    for model in (
        refit,
        api.fit(LATE, align_to=old["id"], stream=True, **PLAIN),
        api.apply(old, "update", LATE),
        api.post("/v1/models/merge", {"models": [old["id"], alone["id"]]}),
    ):
        assert (
            np.vecdot(api.get(f"/v1/models/{model['id']}")["components"], old["components"]).min()
            > 0.9
        )


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("kept", [2, 3])
def test_rotating_follows_components_that_have_swapped(tmp_path, whiten, kept):
    base = RANDOM.normal(size=(2000, 4))
    options = {"scaling": "none", "whiten": whiten, "alpha": 0.01, "limit_method": "theoretical"}
    old = pcaserve.fit(base * [3, 2.9, 1, 0.3], n_components=2, **options)
    rows = base * [2.9, 3, 1, 0.3]
    plain = pcaserve.fit(rows, n_components=kept, **options)
    pcaserve.fit(rows, n_components=kept, align_to=old, align="rotate", **options).save(
        tmp_path / "m"
    )
    model = pcaserve.load(tmp_path / "m")
    assert np.corrcoef(plain.scores[:, 0], old.scores[:, 0])[0, 1] < 0.9
    scores = model.transform(rows)
    for at in (0, 1):
        assert np.corrcoef(scores[:, at], old.scores[:, at])[0, 1] > 0.999
    close(scores.var(axis=0, ddof=1), np.ones(kept) if whiten else model.explained_variance)
    close(model.inverse_transform(scores), plain.reconstruct(rows))
    close(model.diagnose(rows)["t2"], plain.diagnose(rows)["t2"])
    if not whiten:
        close((rows - model.mean) @ model.components.T, scores)


@pytest.mark.parametrize(
    "options",
    [{"rotation": "promax"}, {"method": "lda", "label": "kind"}, {"method": "robust"}],
    ids=str,
)
def test_any_axes_follow_a_reference_by_their_columns_names(options):
    options = {"n_components": 2, **options}
    mirrored = pcaserve.fit(FRAME, **options)
    mirrored = type(mirrored)(
        mirrored.preparation, mirrored.method.with_signs(np.array([-1, 1])), mirrored.options
    )
    model = pcaserve.fit(FRAME.iloc[:, ::-1], align_to=mirrored, **options)
    close(model.scores, pcaserve.fit(FRAME, **options).scores * [-1, 1], 1e-6)
    if "label" in options:
        assert (model.predict(FRAME) == pcaserve.fit(FRAME, **options).predict(FRAME)).all()


def test_a_reference_must_exist_and_fit(api):
    api.refused("/v1/models", X, 404, align_to="absent")
    assert (
        api.refused("/v1/models", X, align_to=api.fit(EARLY)["id"])["code"] == "mismatched_models"
    )
    assert api.refused("/v1/models", X, align="rotate")["code"] == "conflicting_options"


def arrays(pca, **more):
    return {
        "components": pca.components_,
        "mean": pca.mean_,
        "explained_variance": pca.explained_variance_,
        "n_samples": 300,
        **more,
    }


@pytest.mark.parametrize("whiten", [False, True])
def test_a_model_from_scikit_learn_gives_its_scores(api, whiten):
    scaler = StandardScaler().fit(X)
    pca = PCA(3, whiten=whiten, svd_solver="full").fit(scaler.transform(X))
    pca.components_[1] *= -1
    given = {
        "mean": scaler.mean_,
        "scale": scaler.scale_,
        "whiten": whiten,
        "features": list("abcdef"),
    }
    model = api.post("/v1/models/import", arrays(pca, **given))
    body = FRAME.iloc[:, ::-1].to_csv(index=False)
    close(api.apply(model, "transform", body)["scores"], pca.transform(scaler.transform(X)))
    assert api.get(f"/v1/models/{model['id']}")["explained_variance_ratio"] is None
    assert "kept variance" in api.request("POST", f"/v1/models/{model['id']}/report", body).text
    assert api.apply(model, "calibrate", body)["limits"]["spe"] > 0
    shares = pca.explained_variance_ratio_
    model = api.post("/v1/models/import", arrays(pca, explained_variance_ratio=shares))
    close(model["explained_variance_ratio"], shares)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda given: {"components": given["components"].T}, "Transpose"),
        (lambda given: {"components": given["components"] * 2}, "length 1"),
        (lambda given: {"components": given["components"][[0, 0, 1]]}, "orthogonal"),
        (lambda given: {"explained_variance": [1, 2, 3]}, "largest first"),
        (lambda given: {"explained_variance": [3, 2, 0]}, "explained_variance"),
        (lambda given: {"mean": [None] * 6}, "mean"),
        (lambda given: {"scale": [1, 1]}, "6 entries"),
        (lambda given: {"features": list("aabcde")}, "names"),
        (lambda given: {"explained_variance_ratio": [60, 30, 5]}, "percentages"),
        (lambda given: {"whitten": True}, "whiten"),
    ],
)
def test_unsound_arrays_are_refused(api, change, words):
    given = arrays(PCA(3, svd_solver="full").fit(X))
    assert words in api.refused("/v1/models/import", given | change(given))["detail"]
