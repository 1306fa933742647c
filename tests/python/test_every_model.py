"""What every method and every step must do. A new one is tested by being listed."""

import numpy as np
import pytest

import pcaserve
from pcaserve.models.methods import METHODS
from pcaserve.models.steps import STEPS
from tests.support.matrices import close, correlated

VALUES = np.exp(correlated(80, 6) / 40)
ROWS = [[*row, "abc"[at % 3]] for at, row in enumerate(VALUES.tolist())]
NUMBERS = {"top": ":4", "lags": ":1", "derivative": ":3", "derivative2": ":3"}
VARIANTS = [{"method": name} for name in METHODS] + [
    {"prepare": name + NUMBERS.get(name, "")} for name in STEPS
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_model_gives_its_training_scores_everywhere(api, tmp_path, variant):
    options = {"n_components": 2, "label": 6, **variant}
    model, served = pcaserve.fit(ROWS, **options), api.fit(ROWS, **options)
    model.save(tmp_path / "model.npy")
    close(served["scores"], model.scores)
    close(api.apply(served, "transform", ROWS)["scores"], model.scores)
    close(pcaserve.load(tmp_path / "model.npy").transform(ROWS), model.scores)
    for drawing in ("plots/scores.svg", "report"):
        assert api.request("POST", f"/v1/models/{served['id']}/{drawing}", ROWS).is_success


def test_a_step_is_the_same_as_preparing_by_hand(api):
    wanted = api.fit(np.log2(VALUES + 1))
    whole = api.fit(VALUES, prepare="log2:1")
    first, second = (
        api.fit(part, prepare="log2:1", updatable=True) for part in np.split(VALUES, 2)
    )
    for model in (
        whole,
        api.fit(VALUES, prepare="log2:1", stream=True),
        api.apply(first, "update", VALUES[40:]),
        api.post("/v1/models/merge", {"models": [first["id"], second["id"]]}),
    ):
        close(model["components"], wanted["components"], 1e-9)
        close(api.apply(model, "transform", VALUES)["scores"], wanted["scores"], 1e-9)
    close(api.apply(whole, "reconstruct", VALUES)["data"], VALUES)
    close(api.apply(whole, "inverse-transform", whole["scores"])["data"], VALUES)


@pytest.mark.parametrize("stream", [False, True])
def test_a_cell_that_a_step_can_t_take_is_named(api, stream):
    table = "site,a,b\nx,1,2\ny,,3\nz,4,-5\nw,2,2\n"
    problem = api.refused("/v1/models", table, prepare="log", missing="drop", stream=stream)
    place = [problem[key] for key in ("code", "row", "column", "column_name", "line")]
    assert place == ["outside_domain", 2, 2, "b", 4]
    assert "log:6" in problem["detail"]
    api.fit(table, prepare="log:6", missing="drop", stream=stream)
