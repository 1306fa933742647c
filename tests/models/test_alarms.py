"""Causes and episodes."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import pcaserve
from tests.support.matrices import close

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.errors.PcaserveWarning")

RANDOM = np.random.default_rng(0)
VALUES = (
    50
    + RANDOM.normal(size=(600, 2)) @ RANDOM.normal(size=(2, 8))
    + 0.1 * RANDOM.normal(size=(600, 8))
)
FRAME = pd.DataFrame(VALUES, columns=list("abcdefgh"))
FRAME.insert(0, "at", [f"t{at}" for at in range(600)])


@pytest.mark.parametrize("prepare", [[], "log", "log,diff", "sqrt,top:8"])
def test_expected_is_the_value_that_makes_the_index_least(prepare):
    model = pcaserve.fit(FRAME, n_components=2, alpha=0.01, prepare=prepare)
    rows = FRAME[:2].copy()

    def index(value):
        rows.loc[1, "d"] = value
        found = model.diagnose(rows)
        return found["t2"][-1] / model.limits.t2 + found["spe"][-1] / model.limits.spe

    best, observed = minimize_scalar(index, (49, 51)), FRAME.d[1] + 3
    share = 1 - best.fun / index(observed)
    cause, *others = model.diagnose(rows, include="causes")["causes"][-1]
    assert (cause["column"], cause["column_name"], len(others)) == (4, "d", 2)
    close([cause["observed"], cause["expected"]], [observed, best.x], 1e-6)
    close(cause["share"], share, 1e-6)


def test_a_cause_names_the_posted_column_under_lags_and_categories(api):
    frame = FRAME.assign(mode=np.where(FRAME.a > 50, "high", "low"))
    options = {"prepare": "lags:2", "categorical": "mode", "n_components": 7, "alpha": 0.01}
    model, rows = api.fit(frame.to_csv(index=False), **options), frame[:6].copy()
    rows.loc[3:, "f"] += 3
    reply = api.apply(model, "diagnose", rows.iloc[:, ::-1].to_csv(index=False), include="causes")
    assert reply["causes"][0] == []
    for row, (cause, *_) in zip((3, 4, 5), reply["causes"][1:], strict=True):
        assert (cause["column"], cause["column_name"]) == (3, "f")
        assert cause["expected"] == pytest.approx(frame.f[row], abs=0.5)
    wrong = frame[frame.a.idxmax() - 2 : frame.a.idxmax() + 1].assign(mode="low")
    ((cause, *_),) = api.apply(model, "diagnose", wrong.to_csv(index=False), include="causes")[
        "causes"
    ]
    assert (cause["observed"], cause["expected"]) == ("low", "high")


def test_an_episode_is_an_unbroken_run(api):
    model, rows = api.fit(FRAME.to_csv(index=False), n_components=2, alpha=1e-6), FRAME[:20].copy()
    rows.loc[[0, 1, 4, 5, 6, 7, 10, 11, 12, 13, 17, 18, 19], "c"] += 3
    rows.loc[11, "a"] = np.nan
    body = rows.to_csv(index=False)
    reply = api.apply(model, "diagnose", body, run=3, missing="drop")
    spans = [
        [each[key] for key in ("start", "raised", "end", "start_label")]
        for each in reply["episodes"]
    ]
    assert spans == [[4, 6, 7, "t4"], [17, 19, 19, "t17"]]
    assert [reply["index"][at] for at in np.flatnonzero(reply["alarm"])] == ["t6", "t7", "t19"]
    cause = reply["episodes"][0]["causes"][0]
    close(cause["observed"], rows.c[4:7].mean())
    query = {"run": 3, "missing": "drop", "include": "causes", "format": "csv"}
    lines = api.request(
        "POST", f"/v1/models/{model['id']}/diagnose", body, **query
    ).text.splitlines()
    assert lines[0].endswith("at,cause,t2,spe,t2_alarm,spe_alarm,alarm")
    assert ",t6,c," in lines[7]


def test_quiet_rows_have_no_causes_and_a_model_without_limits_says_so(api):
    model = api.fit(VALUES, n_components=2, alpha=1e-6)
    reply = api.apply(model, "diagnose", VALUES[:2], include="causes", run=5)
    assert (reply["causes"], reply["alarm"], reply["episodes"]) == ([[], []], [False, False], [])
    path = f"/v1/models/{api.fit(VALUES, n_components=2)['id']}/diagnose"
    assert api.refused(path, VALUES, run=2)["code"] == "no_limits"


@pytest.fixture
def plant(public_data):
    def run(name):
        values = np.loadtxt(public_data / f"tep/{name}.dat")
        return values.T.copy() if name == "d00" else values

    return run


def test_tennessee_eastman_with_a_dropout(plant):
    training = plant("d00")
    training[100, 6] = 0
    model = pcaserve.fit(training, n_components=11, alpha=0.01)
    assert model.outlying_rows.tolist() == [100]
    assert model.limits.spe == pytest.approx(48, abs=1)
    assert model.diagnose(plant("d04_te"))["spe_alarm"][160:].mean() > 0.95
    runs = {
        name: model.diagnose(plant(f"{name}_te"), run=6)["episodes"]
        for name in ("d00", "d01", "d04", "d05", "d11")
    }
    assert [each[0]["raised"] if each else None for each in runs.values()] == [
        None,
        167,
        167,
        165,
        175,
    ]
    cause = runs["d04"][0]["causes"][0]
    assert (cause["column"], round(cause["observed"]), round(cause["expected"])) == (50, 45, 41)


def test_tennessee_eastman_names_a_biased_sensor(plant):
    model, normal = pcaserve.fit(plant("d00"), n_components=31, alpha=0.01), plant("d00_te")
    sensors = np.arange(len(normal)) % 52
    biased = normal + np.eye(52)[sensors] * 10 * model.std
    causes = model.diagnose(biased, include="causes")["causes"]
    assert (
        np.mean(
            [
                each[0]["column"] == sensor
                for each, sensor in zip(causes, sensors, strict=True)
                if each
            ]
        )
        >= 0.99
    )


def test_tennessee_eastman_gains_from_lags(api, plant):
    model = api.apply(
        api.fit(plant("d00"), prepare="lags:2", n_components=29), "calibrate", plant("d00_te")
    )
    missed = 1 - np.mean(api.apply(model, "diagnose", plant("d11_te"))["spe_alarm"][158:])
    assert missed == pytest.approx(0.19, abs=0.02)
