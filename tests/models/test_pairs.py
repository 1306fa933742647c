"""Any two options are refused with a reason, or both have their effect, everywhere alike."""

from itertools import combinations

import numpy as np
import orjson
import pandas as pd
import pytest

from tests.support.matrices import close, correlated

VALUES = np.exp(correlated(70, 7) / 300)
FRAME = pd.DataFrame(VALUES, columns=list("abcdefg")).assign(
    kind=list("xyz" * 24)[:70], site=list("pq" * 35), w=np.arange(70) % 3 + 1
)
CHOICES = [
    {"prepare": "log"},
    {"prepare": "total,top:5"},
    {"prepare": "diff,lags:1"},
    {"categorical": "site"},
    {"supplementary": "g"},
    {"weights": "w"},
    {"rotation": "varimax"},
    {"rotation": "promax"},
    {"select": "cv", "n_components": None},
    {"select": "parallel", "n_components": None},
    {"include": "adequacy,communalities,cos2,contributions,steps"},
    {"scaling": "pareto"},
    {"center": False},
    {"unit_length": True},
    {"alpha": 0.05, "limit_method": "theoretical"},
    {"alpha": 0.05},
    {"method": "lda", "label": "kind"},
    {"method": "robust"},
    {"matrix": "covariance", "n_samples": 70},
]
PAIRS = [(a, b) for a, b in combinations(CHOICES, 2) if not a.keys() & b.keys()]


def attempt(api, *choices):
    options = {"n_components": 2, "exclude": "w"}
    for choice in choices:
        options |= choice
    options |= {"exclude": None} if "weights" in options else {}
    table = FRAME.cov(numeric_only=True) if "matrix" in options else FRAME
    query = {name: value for name, value in options.items() if value is not None}
    reply = api.request("POST", "/v1/models", table.to_csv(index=False), **query)
    assert reply.status_code in (201, 422), reply.text
    return reply.json()


def outcome(model):
    """What a reply says, without what merely repeats the request."""
    return orjson.dumps(
        {k: v for k, v in model.items() if k not in ("id", "created_at", "options")}
    )


@pytest.mark.parametrize(
    ("first", "second"), PAIRS, ids=lambda choice: str(next(iter(choice.items())))
)
def test_a_pair_of_options(api, first, second):
    model = attempt(api, first, second)
    if "code" in model:
        assert model["code"] in ("conflicting_options", "wrong_method", "no_residual"), model
        return
    for alone in (first, second):
        if "select" not in first | second:  # a rule may well keep two
            assert outcome(attempt(api, alone)) != outcome(model)
    file = api.request("GET", f"/v1/models/{model['id']}/export").content
    imported = api.post("/v1/models/import", file)
    if "matrix" in first | second:
        return
    body = FRAME.to_csv(index=False)
    close(api.apply(imported, "transform", body)["scores"], model["scores"])
    for parts in ({"stream": True}, {"updatable": True}):
        other = attempt(api, first, second, parts)
        if other.get("code") not in ("needs_all_rows", "wrong_method"):
            close(api.apply(other, "transform", body)["scores"], model["scores"], 1e-8)


def test_rotation_needs_a_chosen_number_of_components(api):
    assert "n_components" in api.refused("/v1/models", VALUES, rotation="varimax")["detail"]
