"""The type of a reply, as `Accept` chooses it."""

import pytest

from tests.support.matrices import R

JSON, CSV, NPY = "application/json", "text/csv", "application/x-npy"


@pytest.mark.parametrize(
    ("accept", "wanted"),
    [
        ("", JSON),
        ("*/*", JSON),
        ("application/*", JSON),
        ("text/*", CSV),
        ("image/png", JSON),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", JSON),
        ("text/html, image/gif, *; q=.2, */*; q=.2", JSON),
        (f"{CSV}, {JSON}", CSV),
        (f"{JSON}, {CSV}", JSON),
        (f"*/*, {CSV}", CSV),
        (f"{CSV};q=0.5, {JSON}", JSON),
        (f"{CSV};q=0.5, */*", JSON),
        (f"{CSV};q=0.5, application/*;q=0.6", JSON),
        (f"{CSV};q=0.5, */*;q=0.1", CSV),
        (f"{CSV};q=0", JSON),
        (f"text/*, {CSV};q=0", JSON),
        (f"{JSON};q=0, */*", CSV),
        (f"{JSON};q=0.1, application/*", NPY),
        (f"{NPY};q=0.2, TEXT/CSV ; charset=utf-8 ; Q=0.3", CSV),
        (f"{CSV};seq=0", CSV),
        (f"{CSV};q=high, {NPY};q=0.1", NPY),
        (f"{CSV};q=nan, {NPY};q=0.1", NPY),
    ],
)
def test_the_preferred_type(api, accept, wanted):
    reply = api.request("POST", "/v1/models", R, headers={"accept": accept}, store=False)
    assert (reply.status_code, reply.headers["content-type"].partition(";")[0]) == (200, wanted)
