"""Each step against its definition, and steps among gaps, blocks and files."""

import io
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import savgol_filter

import pcaserve
from tests.support.api import Api, npy
from tests.support.matrices import close, correlated
from tests.support.server import pcaserve as served
from tests.support.server import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.errors.PcaserveWarning")

X = np.exp(correlated(60, 15) / 60)
DEFINITIONS = {
    "total": lambda x: x / x.sum(axis=1, keepdims=True),
    "total:1e6": lambda x: 1e6 * x / x.sum(axis=1, keepdims=True),
    "log": np.log,
    "log2:1": lambda x: np.log2(x + 1),
    "log10:0.5": lambda x: np.log10(x + 0.5),
    "sqrt": np.sqrt,
    "clr:1": lambda x: np.log(x + 1) - np.log(x + 1).mean(axis=1, keepdims=True),
    "snv": lambda x: (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True),
    "derivative": lambda x: savgol_filter(x, 11, 2, deriv=1),
    "derivative:3": lambda x: savgol_filter(x, 3, 2, deriv=1),
    "derivative2:7": lambda x: savgol_filter(x, 7, 2, deriv=2),
    "top:4": lambda x: x[:, np.sort(np.argsort(-x.var(axis=0))[:4])],
    "top:99": lambda x: x,
    "diff": lambda x: np.diff(x, axis=0),
    "lags:2": lambda x: np.hstack([x[2:], x[1:-1], x[:-2]]),
}
CHAINS = [
    *DEFINITIONS,
    "total:1e6,log2:1,top:4",
    "top:4,log",
    "log,diff,lags:2",
    "lags:2,top:4,diff",
    "snv,derivative,diff,diff",
]


def by_hand(chain, values):
    for step in chain.split(","):
        values = DEFINITIONS[step](values)
    return values


def csv(values):
    file = io.StringIO()
    header = ",".join(f"c{at}" for at in range(values.shape[1]))
    np.savetxt(file, values, "%.17g", ",", header=header, comments="")
    return file.getvalue()


@pytest.mark.parametrize("rows", [60, 80_000], ids=["one block", "many blocks"])
@pytest.mark.parametrize("chain", CHAINS)
def test_steps_equal_their_definitions(chain, rows, tmp_path):
    values = np.exp(correlated(rows, 15) / 60)
    untouched = values.copy()
    wanted = pcaserve.fit(by_hand(chain, values), n_components=2, scaling="none")
    model = pcaserve.fit(values, prepare=chain, n_components=2, scaling="none")
    model.save(tmp_path / "model.npy")
    close(model.scores, wanted.scores, 1e-8)
    close(pcaserve.load(tmp_path / "model.npy").transform(values), model.scores)
    assert (values == untouched).all()


@pytest.mark.parametrize("chain", ["total:1e6,log2:1,top:4", "log,diff,lags:2", "snv,derivative"])
def test_streams_and_jobs_give_the_model_of_the_whole_table(api, tmp_path, chain):
    values = np.exp(correlated(90_000, 15) / 60)
    values[[0, 5, 29_999, 30_001, 34_952, 70_000], 3] = np.nan
    options = {"prepare": chain, "missing": "drop", "n_components": 2}
    whole = api.fit(values, scores=False, **options)
    for at, part in enumerate(np.split(values, [30_000, 30_001, 60_000])):
        np.save(tmp_path / f"{at}.npy", part)
    with served(tmp_path / "store", "--data-root", tmp_path) as server:
        jobs = Api(server.client)
        path = f"/v1/jobs/{jobs.post('/v1/jobs', {'source': '*.npy'}, **options)['id']}"
        wait_until(lambda: jobs.get(path)["status"] != "running", "the job")
        job = jobs.get(path)
        by_job = jobs.get(f"/v1/models/{job['model']}") | {"input": job["input"]}
    for model in (api.fit(values, stream=True, **options), by_job):
        assert (model["n_samples"], model["features"]) == (whole["n_samples"], whole["features"])
        assert model["input"]["rows_dropped"] == whole["input"]["rows_dropped"]
        close(model["components"], whole["components"], 1e-8)


def test_an_update_chooses_its_top_columns_from_all_rows(api):
    values = X.copy()
    values[40:, 0] *= 1000
    options = {"prepare": "sqrt,top:3", "n_components": 2}
    first = api.fit(values[:40], updatable=True, **options)
    updated, whole = api.apply(first, "update", values[40:]), api.fit(values, **options)
    assert "x0" in updated["features"]
    assert first["features"] != updated["features"] == whole["features"]
    close(updated["components"], whole["components"])
    file = api.request("GET", f"/v1/models/{first['id']}/export").content
    imported = api.post("/v1/models/import", file)
    close(api.apply(imported, "update", values[40:])["components"], whole["components"])


def test_shards_merge_by_name_under_lags_but_not_under_a_derivative(api):
    names = [f"c{at}" for at in range(15)]

    def shards(prepare, flip):
        tables = [(X[:30], names), (X[30:, ::flip], names[::flip])]
        options = {"prepare": prepare, "updatable": True, "n_components": 2}
        fits = [api.fit({"data": data, "columns": columns}, **options) for data, columns in tables]
        return {"models": [fit["id"] for fit in fits]}

    same, flipped = (api.post("/v1/models/merge", shards("lags:2", flip)) for flip in (1, -1))
    close(flipped["components"], same["components"])
    assert same["features"][14:16] == ["c14", "c0_lag1"]
    assert "order" in api.refused("/v1/models/merge", shards("derivative", -1))["detail"]


@pytest.mark.parametrize("chain", ["diff", "lags:2", "log,diff,lags:2"])
def test_a_dropped_row_joins_no_strangers(api, chain):
    values = X.copy()
    values[[1, 20, 22, 40], 0] = np.nan
    prepared = by_hand(chain, values)
    whole = ~np.isnan(prepared).any(axis=1)
    kept = (np.flatnonzero(whole) + len(values) - len(prepared)).tolist()
    model = api.fit(values, prepare=chain, missing="drop", n_components=2)
    close(model["scores"], api.fit(prepared[whole], n_components=2)["scores"], 1e-8)
    for reply in (model, api.apply(model, "transform", values, missing="drop")):
        close(reply["scores"], model["scores"])
        assert reply["index"] == kept
        assert reply["input"]["dropped_rows"] == sorted(set(range(60)) - set(kept))


def test_a_false_pair_is_no_fault():
    values = np.cumsum(X, axis=0)
    values[30], values[31:] = np.nan, values[31:] - 1000
    assert pcaserve.fit(values, prepare="diff,log", missing="drop").n_samples == 57


def test_gaps_are_filled_after_steps_on_cells_and_before_steps_on_rows():
    values = X.copy()
    values[10, 2] = np.nan
    after = pcaserve.fit(by_hand("log,diff", values), missing="mean")
    close(pcaserve.fit(values, prepare="log,diff", missing="mean").scores, after.scores, 1e-8)
    filled = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
    model = pcaserve.fit(values, prepare="snv", missing="mean")
    close(model.scores, pcaserve.fit(filled, prepare="snv").scores, 1e-8)
    with pytest.raises(pcaserve.PcaserveError, match=r"Row 10, column 2 is missing.*snv"):
        model.transform(values, missing="model")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_even_ramp_has_no_changes_to_analyse(dtype):
    values = np.column_stack([X[:, :2], 1000.1 + 0.1 * np.arange(60)]).astype(dtype)
    model = pcaserve.fit(values, prepare="diff")
    assert (model.constant_features.tolist(), model.n_components) == ([2], 2)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("prepare", "row", "column", "words"),
    [
        ("log", [1, 2, -3.5], 2, "log:8"),
        ("clr", [1, 0, 3], 1, "clr:8"),
        ("sqrt", [-1, 2, 3], 0, "sqrt:7"),
        ("total", [0, 0, 0], None, "sums to 0"),
        ("total", [0.1, 0.2, -0.3], None, "sums to 0"),
        ("snv", [0.1, 0.1, 0.1], None, "flat"),
        ("lags:1,log", [1, -2, 3], 1, "after lags:1"),
    ],
)
def test_a_fault_names_its_place(api, stream, prepare, row, column, words):
    values = np.vstack([X[:5, :3], [1, np.nan, 1], X[:2, :3], row, [1, -7, 2]])
    options = {"prepare": prepare, "missing": "drop", "stream": stream, "literal": True}
    problem = api.refused("/v1/models", csv(values), **options)
    place = [problem.get(key) for key in ("code", "row", "line", "column")]
    assert place == ["outside_domain", 8, 10, column]
    assert words in problem["detail"]


def test_the_offset_that_a_fault_names_does_for_every_block():
    values = np.exp(correlated(80_000, 15) / 60)
    values[3, 0], values[-1, 5] = -1, -99.5
    with pytest.raises(pcaserve.PcaserveError, match=r"Row 3, column 0 .*log:100"):
        pcaserve.fit(values, prepare="log")


@pytest.mark.parametrize(
    "prepare",
    [
        "top",
        "top:0",
        "top:1.5",
        "lags",
        "diff:2",
        "derivative:4",
        "derivative:17",
        "total:0",
        "lgo",
    ],
)
def test_a_step_that_makes_no_sense_is_refused(api, prepare):
    assert prepare in api.refused("/v1/models", X, prepare=prepare)["detail"]


def test_a_series_needs_its_earlier_rows(api):
    model = api.fit(X, prepare="lags:2", n_components=2)
    assert "3 rows" in api.refused(f"/v1/models/{model['id']}/transform", X[:2])["detail"]
    close(api.apply(model, "transform", X[-3:])["scores"], model["scores"][-1:])


@pytest.mark.parametrize(
    ("chain", "remaining"),
    [("sqrt,log2:1", ""), ("total,log", "total"), ("log,top:4", "log,top:4"), ("diff", "diff")],
)
def test_the_last_steps_are_undone_and_the_rest_are_named(api, chain, remaining):
    model = api.fit(X, prepare=chain)
    wanted = by_hand(remaining, X) if remaining else X
    rebuilt = api.apply(model, "reconstruct", X)
    assert rebuilt["rmse"] < 1e-9
    for reply in (rebuilt, api.apply(model, "inverse-transform", model["scores"])):
        close(reply["data"], wanted, 1e-8)
        assert ",".join(reply["remaining_steps"]) == remaining
    as_csv = api.request("POST", f"/v1/models/{model['id']}/reconstruct", X, format="csv")
    assert as_csv.headers.get("warning-codes") == ("steps_remain" if remaining else None)


def test_the_inference_protocol_takes_raw_rows(api):
    model = api.fit(X, prepare="total,log,top:4", n_components=2)
    assert api.get(f"/v2/models/{model['id']}")["inputs"][0]["shape"] == [-1, 15]
    tensor = {"name": "data", "datatype": "FP64", "shape": [1, 15], "data": X[0]}
    reply = api.post(f"/v2/models/{model['id']}/infer", {"inputs": [tensor]})
    close(reply["outputs"][0]["data"], model["scores"][0])


def test_lags_meet_the_limits(api):
    values = np.random.default_rng(0).random((30_000, 100))
    assert (
        api.refused("/v1/models", npy(values), 413, prepare="lags:9000")["code"] == "too_many_cells"
    )


def test_the_command_line_takes_steps_and_a_feature_in_each_row(tmp_path):
    np.save(tmp_path / "genes.npy", X.T)
    command = [sys.executable, "-m", "pcaserve", "fit", "genes.npy", "-o", "model.npy"]
    subprocess.run(
        [*command, "--transpose", "--prepare", "total,log,top:4"], cwd=tmp_path, check=True
    )
    wanted = pcaserve.fit(X, prepare="total,log,top:4")
    close(pcaserve.load(tmp_path / "model.npy").transform(X), wanted.scores, 1e-8)
