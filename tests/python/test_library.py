"""`pcaserve.fit`, `pcaserve.load` and `Model`, beside a running server."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import pcaserve
from tests.support.matrices import R_SCORES, R, close, correlated


@pytest.fixture(scope="module")
def frame(wine):
    return pd.DataFrame(wine["data"], columns=wine["columns"])


def saved(path, write):
    write(path)
    return path


KINDS = {
    "pandas": lambda frame, _: frame,
    "arrow": lambda frame, _: pa.table(frame),
    "records": lambda frame, _: frame.to_dict("records"),
    "record array": lambda frame, _: frame.to_records(index=False),
    "csv": lambda frame, at: saved(at / "t.csv", lambda path: frame.to_csv(path, index=False)),
    "gzip": lambda frame, at: str(saved(at / "t.csv.gz", frame.to_csv)),
    "parquet": lambda frame, at: saved(at / "t.parquet", frame.to_parquet),
    "array": lambda frame, _: frame.select_dtypes("number").to_numpy(),
    "lists": lambda frame, _: frame.to_numpy().tolist(),
    "tuples": lambda frame, _: list(frame.itertuples(index=False)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rows_gives_the_server_s_numbers(api, wine, frame, tmp_path, kind):
    rows, served = KINDS[kind](frame, tmp_path), api.fit(wine, n_components=3)
    model = pcaserve.fit(rows, n_components=3)
    for name in ("components", "explained_variance", "mean", "scores"):
        assert isinstance(getattr(model, name), np.ndarray)
        close(getattr(model, name), served[name], 1e-13)
    assert_array_equal(model.transform(rows), model.scores)


def test_the_verbs_give_the_server_s_numbers(api, wine, frame):
    options = {"n_components": 3, "alpha": 0.05}
    model, served = pcaserve.fit(frame, **options), api.fit(wine, **options)
    close(model.reconstruct(frame), api.apply(served, "reconstruct", wine)["data"])
    close(model.inverse_transform(model.scores), model.reconstruct(frame))
    diagnosis, wanted = model.diagnose(frame), api.apply(served, "diagnose", wine)
    close(diagnosis["spe"], wanted["spe"])
    assert diagnosis["t2_alarm"].tolist() == wanted["t2_alarm"]
    close(model.transform(frame.iloc[5], n_components=1), model.scores[5:6, :1])

    options = {"method": "lda", "label": "cultivar"}
    model, served = pcaserve.fit(frame, **options), api.fit(wine, **options)
    assert model.predict(frame).tolist() == api.apply(served, "predict", wine)["labels"]


def test_files_go_to_a_server_and_back(api, wine, frame, tmp_path):
    model = pcaserve.fit(frame, n_components=2, prepare="log")
    model.save(tmp_path / "model.npy")
    served = api.post("/v1/models/import", (tmp_path / "model.npy").read_bytes())
    close(api.apply(served, "transform", wine)["scores"], model.scores, 1e-13)
    exported = api.request("GET", f"/v1/models/{served['id']}/export").content
    (tmp_path / "back.npy").write_bytes(exported)
    close(pcaserve.load(tmp_path / "back.npy").transform(frame), model.scores, 1e-13)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([[1, 2], [3, None], [5, 7]], {}),
        ([[1, 2], [3]], {}),
        (R.tolist(), {"n_components": 3}),
        (R.tolist(), {"scaling": "other"}),
        (R.tolist(), {"prepare": "log"}),
    ],
)
def test_errors_are_those_of_http(api, rows, options):
    wanted = api.refused("/v1/models", rows, **options)
    with pytest.raises(pcaserve.PcaserveError) as caught:
        pcaserve.fit(rows, **options)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        found = (error.code, str(error), error.row, error.column)
        assert found == tuple(map(wanted.get, ("code", "detail", "row", "column")))


def test_a_reply_s_warnings_are_python_s():
    with pytest.warns(pcaserve.PcaserveWarning, match="Constant columns") as caught:
        pcaserve.fit(np.c_[R, np.ones(4)])
    assert caught[0].filename == __file__


def test_the_caller_s_array_is_neither_changed_nor_kept():
    values = correlated(50, 4)
    values[3, 1] = np.nan
    before = values.copy()
    model = pcaserve.fit(values, missing="mean", na_values=[values[0, 0]])
    assert_array_equal(values, before)
    values[:] = 0
    assert model.mean.all()


def test_a_model_pickles():
    model = pickle.loads(pickle.dumps(pcaserve.fit(R, scaling="none")))
    close(model.transform(R), R_SCORES)


def test_other_files_and_objects_are_refused(tmp_path):
    (tmp_path / "other.json").write_text(json.dumps(R.tolist()))
    with pytest.raises(pcaserve.PcaserveError, match="components, mean"):
        pcaserve.load(tmp_path / "other.json")
    with pytest.raises(pcaserve.PcaserveError, match="A set isn't a table"):
        pcaserve.fit({1, 2})


def test_options_come_in_python_s_own_forms(frame):
    names = frame.columns[:3]
    for features in (names, names.to_numpy(), tuple(names), ",".join(names)):
        model = pcaserve.fit(frame, features=features, n_components=np.int64(2), na_values=-999)
        assert (model.features, model.n_components) == (list(names), 2)
