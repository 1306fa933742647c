import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.matrices import R, close, correlated

FIXTURES = Path(__file__).parent
COMPUTED = ("components", "rotated_variance", "component_correlations", "communalities")
COMPUTED += (
    "explained_variance",
    "explained_variance_ratio",
    "cumulative_variance_ratio",
    "singular_values",
)
NEW = ("id", "created_at", "warnings", "input")


def exported(api, model):
    return api.request("GET", f"/v1/models/{model['id']}/export").content


@pytest.mark.parametrize(
    "name", ["version-1/pca", "version-1/lda", "version-2/steps", "version-2/aligned"]
)
def test_every_format_opens_whole(api, name):
    """The files are never to be made again: every later release must open these very bytes."""
    recorded = json.loads((FIXTURES / f"{name}.json").read_text())
    model = api.post("/v1/models/import", (FIXTURES / f"{name}.npy").read_bytes())
    for field, value in recorded["model"].items():
        if field == "options":
            assert value.items() <= model[field].items()
        elif field in COMPUTED:
            close(model[field], value)
        elif field not in NEW:
            assert model[field] == value
    for action, (field, wanted) in recorded["answers"].items():
        close(api.apply(model, action, recorded["rows"])[field], wanted)


def test_numpy_alone_reads_an_export(api, wine):
    model = api.fit(wine, n_components=3)
    record = np.load(io.BytesIO(exported(api, model)), allow_pickle=False)
    rows = np.array([row[:-1] for row in wine["data"]])
    close((rows - record["mean"]) / record["scale"] @ record["components"].T, model["scores"])
    assert json.loads(record["meta"].item())["columns"]["names"] == model["features"]


def resealed(data, change):
    record = np.load(io.BytesIO(data))
    change(record)
    content = data[: -record.nbytes] + record.tobytes()[:-32]
    return content + hashlib.sha256(content).digest()


def set_field(name, value):
    return lambda record: record.__setitem__(name, value)


def edit_meta(old, new):
    return lambda record: record.__setitem__("meta", record["meta"].item().replace(old, new))


@pytest.mark.parametrize(
    "change",
    [
        set_field("format_version", 3),
        set_field("scale", 0),
        set_field("mean", np.nan),
        set_field("components", 1),
        set_field("explained_variance", -1),
        edit_meta(b'"positions":[0,1]', b'"positions":[0,7]'),
        edit_meta(b'"method":"pca"', b'"method":"lda"'),
        edit_meta(b'"summary_rows":null', b'"summary_rows":1234'),
        edit_meta(b'"ddof":1', b'"ddof":9'),
    ],
)
def test_an_unsound_file_is_refused_even_with_a_good_checksum(api, change):
    data = exported(api, api.fit(R))
    api.post("/v1/models/import", resealed(data, lambda record: None))
    assert api.refused("/v1/models/import", resealed(data, change))["code"] == "invalid_model_file"


@pytest.mark.parametrize("body", [b"", b"a,b\n1,2", R, R.astype(object)])
def test_other_files_are_refused(api, body):
    assert api.refused("/v1/models/import", body)["code"] == "invalid_model_file"


@pytest.mark.parametrize(
    "options",
    [{"unit_length": True}, {"center": False, "whiten": True}, {"rotation": "promax"}],
    ids=str,
)
def test_the_recipe_in_the_docs_gives_the_scores(api, options):
    page = (Path(__file__).parents[2] / "docs/models.md").read_text()
    recipe = {}
    exec(page.partition("```python\n")[2].partition("print(")[0], recipe)
    values = correlated(30, 5)
    model = api.fit(values, n_components=3, **options)
    close(recipe["scores"](np.load(io.BytesIO(exported(api, model))), values), model["scores"])


def test_a_rotated_model_of_format_1_keeps_its_plain_scores(api):
    recorded = json.loads((FIXTURES / "version-1/pca.json").read_text())
    model = api.post("/v1/models/import", (FIXTURES / "version-1/pca.npy").read_bytes())
    again = api.post("/v1/models/import", exported(api, model))
    close(
        api.apply(again, "transform", recorded["rows"])["scores"],
        recorded["answers"]["transform"][1],
    )
    updated = api.apply(again, "update", recorded["rows"])
    scores = api.request(
        "POST", f"/v1/models/{updated['id']}/transform", recorded["rows"], format="csv"
    )
    assert "PC1,PC2" in scores.text
