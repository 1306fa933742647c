import numpy as np
import pandas as pd
import pytest

from pcaserve.engine.monitor import jackson_mudholkar
from tests.support.matrices import R, close, correlated


def test_worked_example_alone_and_in_company(api):
    model = api.fit(R, scaling="none", n_components=1, whiten=True)
    for rows in ([[10, 5]], [[10, 5], [1e6, 0]]):
        reply = api.apply(model, "diagnose", rows, include="contributions")
        close([reply["t2"][0], reply["spe"][0]], [1.5, 25])
        close(reply["spe_contributions"][0], [16, 9])
        close(np.sum(reply["t2_contributions"], axis=1), reply["t2"])
        assert reply["limits"] is reply["t2_alarm"] is reply["spe_alarm"] is None


def test_jackson_mudholkar_where_h0_would_be_negative():
    assert jackson_mudholkar(np.r_[1, [0.05] * 40], 1.6448536) == pytest.approx(5.99, abs=0.01)


@pytest.mark.parametrize("method", ["cross_validated", "theoretical"])
@pytest.mark.parametrize("alpha", [0.01, 0.05])
def test_false_alarms_match_alpha(api, method, alpha):
    random = np.random.default_rng(0)
    rows = random.standard_normal((45_000, 3)) @ random.standard_normal((3, 15))
    rows += 0.3 * random.standard_normal(rows.shape)
    model = api.fit(
        rows[:5000], n_components=3, scaling="none", alpha=alpha, limit_method=method, scores=False
    )
    reply = api.apply(model, "diagnose", rows[5000:])
    assert [np.mean(reply["t2_alarm"]), np.mean(reply["spe_alarm"])] == pytest.approx(
        [alpha] * 2, rel=0.3
    )


def test_a_constant_column_that_moves_raises_spe(api):
    values = np.c_[correlated(200, 4), np.full(200, 7.0)]
    model = api.fit(values, n_components=2, alpha=0.01)
    rows = np.tile(values.mean(axis=0), (3, 1))
    rows[1:, 4] = [17, np.nan]
    reply = api.apply(model, "diagnose", rows, missing="model")
    assert (reply["spe_alarm"], reply["input"]["imputed_rows"]) == ([False, True, False], [2])
    text = api.request("POST", f"/v1/models/{model['id']}/diagnose", rows[:2], format="csv").text
    assert text.startswith("t2,spe,t2_alarm,spe_alarm\n")
    assert text.endswith(",0.0,1.0\n")


def test_calibration_takes_quantiles_and_makes_a_new_model(api):
    values = correlated(300, 4)
    model = api.fit(values[:100], n_components=2)
    calibrated = api.apply(model, "calibrate", values[100:], alpha=0.05)
    spe = api.apply(model, "diagnose", values[100:])["spe"]
    assert calibrated["limits"]["spe"] == np.quantile(spe, 0.95, method="higher")
    assert "limits" not in api.get(f"/v1/models/{model['id']}")
    assert (
        "at least 20"
        in api.refused(f"/v1/models/{model['id']}/calibrate", values[:19], alpha=0.05)["detail"]
    )


def test_weights_equal_copies_in_cross_validation(api):
    values, counts, options = (
        correlated(40, 4),
        np.arange(40) % 4,
        {"n_components": 2, "alpha": 0.05},
    )
    copied = api.fit(np.repeat(values, counts, axis=0), **options)["limits"]
    assert api.fit(np.c_[counts, values], weights=0, **options)["limits"] == pytest.approx(copied)


def test_limits_need_a_dropped_component(api):
    values = correlated(200, 3)
    assert api.refused("/v1/models", values, alpha=0.01)["code"] == "no_residual"
    assert (
        api.refused(f"/v1/models/{api.fit(values)['id']}/calibrate", values)["code"]
        == "no_residual"
    )


def test_tennessee_eastman(api, public_data):
    def run(name):
        return (public_data / f"tep/{name}.dat").read_bytes()

    training = np.loadtxt(public_data / "tep/d00.dat").T
    model = api.fit(training, n_components=11, alpha=0.01)
    assert np.mean(api.apply(model, "diagnose", run("d00_te"))["spe_alarm"]) < 0.025

    model = api.apply(model, "calibrate", run("d00_te"))
    assert [model["limits"]["t2"], model["limits"]["spe"]] == pytest.approx([30.0, 50.9], abs=0.1)
    published = pd.read_csv(public_data / "tep/published.csv", index_col=0)
    for fault in (1, 4, 5, 11):
        reply = api.apply(model, "diagnose", run(f"d{fault:02}_te"), include="contributions")
        missed = [1 - np.mean(reply[name][160:]) for name in ("t2_alarm", "spe_alarm")]
        assert missed == pytest.approx(published.loc[fault].tolist()[:2], abs=0.03)
        if fault in (4, 11):
            assert np.mean(reply["spe_contributions"][160:], axis=0).argmax() == 50


def test_a_row_without_values_never_passes_for_normal(api):
    normal = correlated(300, 6)
    model = api.fit(normal, n_components=2, alpha=0.01)
    path, outage = f"/v1/models/{model['id']}", np.r_[normal, np.full((900, 6), np.nan)]
    assert api.refused(f"{path}/diagnose", outage, missing="model")["row"] == 300
    calibrated = api.apply(model, "calibrate", outage, missing="model")
    assert calibrated["limits"] == api.apply(model, "calibrate", normal)["limits"]
    assert api.refused(f"{path}/calibrate", outage[295:], missing="model")["code"] == "too_few_rows"


def test_a_dead_sensor_is_named(api):
    rows = correlated(50, 4)
    model = api.fit(rows, n_components=2)
    rows[:, 2] = np.nan
    (warning,) = api.apply(model, "diagnose", rows, missing="model")["warnings"]
    assert "50 of them in the column 'x2'" in warning["message"]
    path = f"/v1/models/{model['id']}/diagnose"
    reply = api.request("POST", path, rows, missing="model", format="csv")
    assert reply.headers["warning-codes"] == "filled_cells"
    assert "exclude" not in api.refused(path, "1,2,3,4\n1,Bad,3,4\n1,2,3,5")["detail"]
