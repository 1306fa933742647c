"""The exported graph, run by onnxruntime, against `transform`."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import pcaserve
from pcaserve.models.steps import STEPS
from tests.support.vectors import embeddings

onnxruntime = pytest.importorskip("onnxruntime", reason="it has no wheels for this Python yet")

ROWS = np.exp(embeddings(80, 14))
LABELLED = [[*row, "abc"[at % 3]] for at, row in enumerate(ROWS.tolist())]
SERIES = {"diff": "diff", "lags": "lags:2"}


def run(file, rows):
    onnx.checker.check_model(file, full_check=True)
    (scores,) = onnxruntime.InferenceSession(file).run(["scores"], {"data": rows})
    assert scores.dtype == np.float32
    return scores


def check(model, rows=ROWS):
    for count in (None, 1):
        file = model.to_onnx(count)
        wanted = model.transform(rows, n_components=count)
        np.testing.assert_allclose(run(file, rows), wanted, rtol=2e-7, atol=1e-8)
        np.testing.assert_allclose(run(file, rows[:1]), wanted[:1], rtol=2e-7, atol=1e-8)
        assert run(file, rows[:0]).shape == (0, wanted.shape[1])


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize(
    "options",
    [
        *({"scaling": scaling} for scaling in ("standard", "none", "minmax", "pareto")),
        {"center": False, "unit_length": True},
        {"whiten": True},
        {"whiten": True, "unit_length": True},
        {"rotation": "varimax"},
        {"rotation": "promax"},
        {"align_to": pcaserve.fit(ROWS[:40], n_components=4), "align": "rotate"},
        {"method": "robust"},
    ],
    ids=str,
)
def test_each_kind_of_projection(options, offset):
    rows = ROWS + np.float32(offset)
    check(pcaserve.fit(rows.astype(np.float64), n_components=4, **options), rows)


def test_lda_takes_only_the_analysed_columns():
    names = [*"abcdefghijklmn", "kind"]
    model = pcaserve.fit({"data": LABELLED, "columns": names}, method="lda", label="kind")
    check(model)
    (entry,) = onnx.load_from_string(model.to_onnx()).metadata_props
    assert (entry.key, json.loads(entry.value)) == ("columns", names[:-1])


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize(
    "steps",
    [
        *(name + ":5" * (name == "top") for name in STEPS if name not in SERIES),
        "total:1e6,log2:1,top:6",
        "sqrt:2,derivative2:3,snv",
        "clr:0.5,derivative:13",
    ],
)
def test_each_step(steps, offset, center):
    rows = ROWS + np.float32(offset)
    options = {"prepare": steps, "center": center, "whiten": True}
    check(pcaserve.fit(rows.astype(np.float64), n_components=2, **options), rows)


def test_a_row_of_zeros_stays_so_at_unit_length():
    check(pcaserve.fit(ROWS, center=False, unit_length=True), np.zeros((2, 14), np.float32))


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        *((ROWS, {"prepare": step}, step) for step in SERIES.values()),
        (LABELLED, {"categorical": 14}, "categories"),
        (np.cov(ROWS.T), {"matrix": "covariance", "n_samples": 80}, "covariance matrix"),
    ],
)
def test_a_refusal_names_its_cause(rows, options, cause):
    model = pcaserve.fit(rows, **options)
    with pytest.raises(pcaserve.PcaserveError, match=cause):
        model.to_onnx()


def test_onnx_is_imported_only_on_use():
    code = "import sys, pcaserve.api.app; assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
