"""Sparse tables give what the same tables give dense."""

import gzip
import io
import json
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import pcaserve
from tests.support.api import npy
from tests.support.matrices import R, close, like

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.errors.PcaserveWarning")


def counts(rows=120, columns=40, seed=0):
    random = np.random.default_rng(seed)
    rates = np.exp(random.normal(size=(rows, 3)) @ random.normal(size=(3, columns)) / 2 - 1)
    values = random.poisson(rates).astype(float)
    values[:, 0] += 1  # so that no row sums to 0
    return values


X = counts()


def npz(matrix, **changes):
    file = io.BytesIO()
    sp.save_npz(file, matrix)
    if changes:
        arrays, file = dict(np.load(io.BytesIO(file.getvalue()))) | changes, io.BytesIO()
        np.savez_compressed(file, **arrays)
    return file.getvalue()


def market(matrix, **how):
    file = io.BytesIO()
    scipy.io.mmwrite(file, matrix, **how)
    return file.getvalue()


def as_json(values, /, **changes):
    matrix = sp.csr_array(values)
    parts = {"indptr": matrix.indptr, "indices": matrix.indices, "values": matrix.data}
    return {"data": {"shape": list(matrix.shape), **parts, **changes}}


def same_model(values, tolerance=1e-8, **options):
    wanted, model = pcaserve.fit(values, **options), pcaserve.fit(sp.csr_array(values), **options)
    np.testing.assert_allclose(model.singular_values, wanted.singular_values, rtol=tolerance)
    for name in ("components", "scores", "mean", "scale", "explained_variance_ratio"):
        close(getattr(model, name), getattr(wanted, name), tolerance)
    assert model.constant_features.tolist() == wanted.constant_features.tolist()
    return model, wanted


@pytest.mark.parametrize("shape", [(120, 40), (30, 500), (900, 400)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scaling": "none", "whiten": True},
        {"scaling": "minmax", "unit_length": True},
        {"center": False},
        {"prepare": "total:1e4,log:1,top:20", "rotation": "varimax"},
        {"prepare": "top:25,sqrt", "weights": 0, "exclude": "3,4"},
    ],
    ids=str,
)
def test_the_model_is_that_of_the_dense_table(shape, options):
    same_model(counts(*shape), n_components=4, **options)


def test_many_parts_and_the_extras():
    values = counts(12_000, 150)
    include = "loadings,contributions,cos2,communalities"
    model, wanted = same_model(values, n_components=3, include=include, supplementary=1)
    for name in ("row_cos2", "row_contributions", "communalities"):
        close(getattr(model, name), getattr(wanted, name), 1e-8)


@pytest.mark.parametrize("scaling", ["none", "standard"])
@pytest.mark.parametrize("shape", [(120, 40), (30, 500)])
def test_offsets_and_empty_lines(shape, scaling):
    values = counts(*shape)
    values[:, 1] += 1.7e9
    values[:, 2], values[:, 3] = 0, 0.3
    model, wanted = same_model(values, n_components=4, scaling=scaling)
    for name in ("t2", "spe"):
        close(wanted.diagnose(sp.csr_array(values))[name], model.diagnose(values)[name], 1e-7)
    values[5] = 0  # which makes that column's variance 1e16 times the others'
    same_model(values, 1e-6, n_components=4, scaling=scaling)


@pytest.mark.parametrize("factor", [1e160, 1e-170])
def test_extreme_sizes(factor):
    same_model(X * factor, n_components=3)


def test_a_repeated_eigenvalue_is_found_as_often_as_it_occurs():
    block = counts(12, 30)
    matrix = sp.block_diag([sp.csr_array(block)] * 20, "csr")
    model = pcaserve.fit(matrix, n_components=25, center=False)
    close(model.singular_values, np.linalg.svd(block)[1][[0] * 20 + [1] * 5])


def test_components_that_do_not_exist_are_refused(api):
    values = np.tile(counts(4, 300), (50, 1))
    assert (
        "only 3" in api.refused("/v1/models", npz(sp.csr_array(values)), n_components=5)["detail"]
    )
    assert (
        api.refused("/v1/models", npz(sp.csr_array((5, 5))), n_components=1)["code"]
        == "no_variance"
    )


def shuffled_with_repeats(values):
    whole = sp.coo_array(values)
    order = np.random.default_rng(0).permutation(2 * whole.nnz) % whole.nnz
    return sp.coo_array((whole.data[order] / 2, (whole.row[order], whole.col[order])), values.shape)


@pytest.mark.parametrize(
    "saved",
    [
        lambda: npz(sp.csr_array(X)),
        lambda: npz(sp.csc_matrix(X.astype(np.uint8))),
        lambda: npz(shuffled_with_repeats(X)),
        lambda: market(sp.coo_array(X.astype(int))),
        lambda: market(X),
        lambda: gzip.compress(market(shuffled_with_repeats(X)).replace(b"\n", b"\r\n").rstrip()),
        lambda: as_json(X),
        lambda: {"n_components": 3, "columns": [f"g{at}" for at in range(40)], **as_json(X)},
    ],
)
def test_every_form_fits_and_is_applied(api, saved):
    wanted, body = api.fit(X, n_components=3), saved()
    model = api.fit(body, n_components=3)
    close(model["scores"], wanted["scores"], 1e-8)
    close(api.apply(model, "transform", X)["scores"], wanted["scores"], 1e-8)
    close(api.apply(wanted, "transform", body)["scores"], wanted["scores"], 1e-8)


def test_a_matrix_with_a_gene_in_each_row_goes_from_counts_to_components(api):
    options = {"prepare": "total:1e4,log:1,top:20", "n_components": 3}
    model = api.fit(market(sp.coo_array(X.T)), transpose=True, **options)
    close(model["scores"], api.fit(X, **options)["scores"], 1e-8)
    broken = X.copy()
    broken[7, 9] = -5
    problem = api.refused(
        "/v1/models", npz(sp.csr_array(broken.T)), transpose=True, prepare="sqrt", n_components=2
    )
    assert (problem["code"], problem["row"], problem["column"]) == ("outside_domain", 9, 7)


@pytest.mark.parametrize("prepare", ["total,log:1", "snv,lags:1"])
def test_every_call_on_a_model_takes_sparse_rows(api, prepare):
    model = api.fit(
        X,
        n_components=3,
        alpha=0.2,
        limit_method="theoretical",
        outliers="keep",
        updatable=True,
        prepare=prepare,
    )
    body = npz(sp.csr_array(X))
    for action, field in [
        ("transform", "scores"),
        ("reconstruct", "data"),
        ("diagnose", "spe"),
        ("update", "components"),
    ]:
        close(api.apply(model, action, body)[field], api.apply(model, action, X)[field], 1e-8)
    close(
        api.apply(model, "calibrate", body)["limits"]["spe"],
        api.apply(model, "calibrate", X)["limits"]["spe"],
    )
    found, wanted = (
        api.apply(model, "diagnose", rows, include="causes", run=1) for rows in (body, X)
    )
    assert [each["start"] for each in found["episodes"]] == [
        each["start"] for each in wanted["episodes"]
    ]
    assert api.request("POST", f"/v1/models/{model['id']}/report", body).is_success


def test_lda_classifies_sparse_rows():
    model = pcaserve.fit(np.column_stack([X, X[:, 1] > 0]), method="lda", label=40)
    close(model.predict_proba(sp.csr_array(X)), model.predict_proba(X), 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        *({"prepare": step} for step in ("log", "log:2", "snv")),
        {"method": "robust"},
        {"alpha": 0.1},
        {"updatable": True},
        {"include": "steps"},
        {"solver": "svd"},
        {"n_components": ""},
    ],
    ids=str,
)
def test_what_would_make_it_dense_is_refused(api, options):
    query = {name: value for name, value in ({"n_components": 2} | options).items() if value != ""}
    assert api.refused("/v1/models", as_json(X), **query)["code"] == "needs_dense"


def zipped(**files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.npy", content)
    return file.getvalue()


BANNER = b"%%MatrixMarket matrix coordinate real general\n"
SMALL = sp.csr_array(R)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (lambda: as_json(R, indices=[0, 1, 0, 1, 0, 1, 0, 2]), 422, "column 2"),
        (lambda: as_json(R, indices=[0, 1, 0, 1, 0, 1, 0, -1]), 422, "column -1"),
        (lambda: as_json(R, indices=[0.5] * 8), 422, "whole numbers"),
        (lambda: as_json(R, indptr=[0, 6, 4, 6, 8]), 422, "indptr"),
        (lambda: as_json(R, shape=[5, 2]), 422, "indptr"),
        (lambda: as_json(R, values=[True] * 8), 422, "values"),
        (lambda: npz(SMALL, indices=np.full(8, 2**40)), 422, "column"),
        (lambda: npz(SMALL, data=np.full(8, np.nan)), 422, "Row 0, column 0"),
        (lambda: npz(SMALL, data=np.full(8, None)), 422, "pickled"),
        (lambda: npz(SMALL, data=np.full(8, 1j)), 422, "complex"),
        (lambda: npz(sp.coo_array(R), shape=np.array([2**40, 2])), 413, "limit"),
        (lambda: npz(sp.dia_array(R)), 422, "tocsr"),
        (lambda: npz(SMALL)[:-30], 400, "damaged"),
        (lambda: zipped(x=npy(R)), 422, "save_npz"),
        (
            lambda: zipped(data=npy(R).replace(b"(4, 2), }" + b" " * 9, b"(4000000000, 2), }")),
            400,
            "damaged",
        ),
        (lambda: zipped(data=bytes(600 << 20)), 413, "expands"),
        (lambda: BANNER + b"2 2 1\n3 1 5\n", 400, "Matrix Market"),
        (lambda: BANNER + b"2 2 3\n1 1 5\n", 400, "Matrix Market"),
        (lambda: BANNER + b"2 2 99999999999\n1 1 5\n", 400, "too short"),
        (lambda: BANNER + b"2 2 2\n1 1 5\n2 2 1,5\n", 400, "Matrix Market"),
        (lambda: BANNER + b"2 2 2\n1 1 5\n2 2 1 7\n", 400, "Matrix Market"),
        (lambda: BANNER + b"2 99999999 1\n1 1 5\n", 413, "columns"),
    ],
)
def test_unsound_files_are_refused(api, body, status, words):
    assert words in api.refused("/v1/models", body(), status, n_components=1)["detail"]


def test_other_calls_say_that_they_need_it_dense(api):
    for path in ("standardize", "svd", "impute", "inspect"):
        assert (
            api.refused(
                f"/v1/{path}", as_json(X), **({"n_components": 2} if path == "inspect" else {})
            )["code"]
            == "needs_dense"
        )
    api.refused("/v1/models", npz(SMALL), 415, stream=True)


def test_limits_count_the_answer(api):
    body = npz(sp.eye_array(200_000, format="csr"))
    assert api.refused("/v1/models", body, 413, n_components=1000)["code"] == "too_many_cells"


def test_cells_of_blood(api, public_data):
    wanted = json.loads((public_data / "analysis/expected.json").read_text())["pbmc700"]
    body = (public_data / "analysis/pbmc700.npz").read_bytes()
    model = api.fit(body, n_components=3, scaling="none")
    close(model["explained_variance_ratio"], wanted["explained_variance_ratio"], 1e-7)
    dense = api.fit(sp.load_npz(io.BytesIO(body)).toarray(), n_components=3, scaling="none")
    close(like(model["components"], dense["components"]), dense["components"], 1e-4)
