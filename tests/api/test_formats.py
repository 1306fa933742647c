import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support.matrices import R_SCORES, R, close

FRAME = pd.DataFrame({"site": ["@here", "Sète", "c", "d"], "a": R[:, 0], "b": R[:, 1]})


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


BODIES = {
    "csv": FRAME.to_csv(index=False),
    "european csv": FRAME.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "gzip": gzip.compress(FRAME.to_csv(index=False).encode()),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "records": FRAME.to_json(orient="records"),
    "split": FRAME.to_json(orient="split", index=False),
    "arrow": saved(FRAME.to_feather),
    "parquet": saved(FRAME.to_parquet),
    "xlsx": saved(lambda file: FRAME.to_excel(file, index=False)),
}


@pytest.mark.parametrize("name", BODIES)
def test_every_format_gives_the_same_answers(api, name):
    model = api.fit(BODIES[name], scaling="none")
    assert (model["features"], model["index"]) == (["a", "b"], FRAME["site"].tolist())
    close(model["scores"], R_SCORES)
    close(api.apply(model, "transform", BODIES[name])["scores"], R_SCORES)
    close(api.post("/v1/covariance", BODIES[name])["covariance"], np.cov(R.T))


def test_a_form_with_options(server):
    files = {"file": ("x.csv", BODIES["csv"], "application/vnd.ms-excel")}
    reply = server.client.post("/v1/models?n_components=1", files=files, data={"scaling": "none"})
    close(reply.json()["scores"], R_SCORES[:, :1])


@pytest.mark.parametrize(
    ("format", "read", "first"),
    [
        ("csv", pd.read_csv, "'@here"),
        ("parquet", pd.read_parquet, "@here"),
        ("arrow", lambda file: pa.ipc.open_stream(file).read_pandas(), "@here"),
    ],
)
def test_replies_carry_labels_and_can_be_posted_back(api, format, read, first):
    reply = api.request("POST", "/v1/models", BODIES["csv"], scaling="none", format=format)
    frame = read(io.BytesIO(reply.content))
    assert (frame.columns.tolist(), frame["site"][0]) == (["site", "PC1", "PC2"], first)
    close(api.post(f"{reply.headers['location']}/inverse-transform", reply.content)["data"], R)


def test_a_covariance_as_csv_goes_into_eigen(api):
    matrix = api.request("POST", "/v1/covariance", BODIES["csv"], format="csv").content
    close(api.post("/v1/eigen", matrix)["eigenvalues"], [200 / 3, 50 / 3])


def test_repeated_names_are_numbered_alike_at_fit_and_transform(api):
    text = "a,a,a.1\n1,2,4\n2,1,3\n5,5,1\n0,2,2"
    model = api.fit(text)
    assert model["features"] == ["a", "a.2", "a.1"]
    assert model["warnings"][0]["code"] == "duplicate_names"
    assert api.apply(model, "transform", text)["scores"] == model["scores"]


def test_a_model_keeps_its_na_values(api):
    model = api.fit("a,b\n6,8\n-6,-8\n-4,3\n4,-3\n1,bad", na_values="bad", missing="drop")
    for body in ("a,b\n0,bad", [[0, "bad"]]):
        assert api.apply(model, "transform", body, missing="model")["input"]["missing_cells"] == 1


@pytest.mark.parametrize(
    ("footer", "rows"),
    [
        (",9,13", 3),
        (",9,12", 4),
        ("Mean,3,4.33\nSD,2,2.5", 3),
        ("Max,5,7", 3),
        ("Max,5,8", 4),
        ("Sum,10,14", 4),
    ],
)
def test_a_footer_goes_only_if_it_adds_up(api, footer, rows):
    assert api.fit(f"name,a,b\nx,1,2\ny,3,4\nz,5,7\n{footer}")["n_samples"] == rows


def test_a_column_of_mostly_one_code_is_not_taken_for_labels(api):
    text = "a,b\n1,ND\n3,ND\n5,9\n4,8\n1,ND"
    assert api.refused("/v1/models", text)["line"] == 2
    assert api.fit(text, na_values="ND", missing="mean")["features"] == ["a", "b"]


def test_numbers_that_name_rows(api):
    rows = "".join(f"{at},{at},{at},{at % 3},{at % 4}\n" for at in range(12))
    assert api.fit(f"sample_id,PlotID,No,acid,b\n{rows}")["features"] == ["No", "acid", "b"]
    chained = api.request(
        "POST", "/v1/standardize", "a,b\n1,2\n3,?\n4,4", missing="drop", format="csv"
    )
    assert api.fit(chained.text)["features"] == ["a", "b"]


def test_the_public_files(api, public_data):
    def table(name):
        return (public_data / f"tables/{name}.csv").read_bytes()

    measures = "Culmen Length (mm),Culmen Depth (mm),Flipper Length (mm),Body Mass (g)"
    assert api.fit(table("penguins_raw"), features=measures, missing="drop")["n_samples"] == 342
    problem = api.refused("/v1/models", table("cec_inverters_units_row"))
    assert (problem["line"], problem["column_name"]) == (2546, "Vac")
    model = api.fit(table("cec_inverters_units_row"), exclude="Vac", missing="mean")
    assert (model["n_samples"], model["n_features"]) == (3264, 13)


def test_start_up_imports_no_reader_or_plotter():
    code = "import sys, pcaserve.cli, pcaserve.api; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {
        "pyarrow",
        "python_calamine",
        "scipy",
        "matplotlib",
        "redis",
        "distributed",
    }
