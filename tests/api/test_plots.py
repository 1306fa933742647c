import io
import re
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

from tests.support.api import Api
from tests.support.matrices import close, correlated
from tests.support.server import pcaserve

KINDS = ["scree", "scores", "loadings", "circle", "biplot", "control", "reconstruction"]
HOSTILE = ["<script>", "a&b", "$x_1$", "温度", "$\\bad{$", "nul\x00\x0b"]
X = correlated(40, 4)


def plot(model, name):
    return f"/v1/models/{model['id']}/plots/{name}"


def texts(svg):
    return {each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")}


def report(api, model, rows=None, **options):
    verb = "GET" if rows is None else "POST"
    reply = api.request(verb, f"/v1/models/{model['id']}/report", rows, **options)
    assert reply.status_code == 200, reply.text
    return reply


def pictures(page):
    found = re.findall(r'<img alt="([^"]+)" src="data:image/svg\+xml;base64,([^"]+)"', page)
    return {title: b64decode(image) for title, image in found}


def table_under(page, title):
    section = page.partition(f"<h2>{title}</h2>")[2].partition("</section>")[0]
    return [re.findall(r"<td[^>]*>(.*?)</td>", line) for line in re.findall("<tr><td.*", section)]


@pytest.fixture(scope="module")
def model(api, wine):
    return api.fit(wine, label="cultivar", n_components=3, alpha=0.01)


def test_a_png(api, model):
    reply = api.request("GET", plot(model, "circle.png"))
    assert reply.content.startswith(b"\x89PNG")
    assert (reply.headers["content-type"], reply.headers["model-id"]) == ("image/png", model["id"])


def test_the_label_is_the_models_if_the_rows_have_it(api, model, wine):
    path = plot(model, "scores.svg")
    assert {"cultivar", "A", "PC1 (36.2%)"} <= texts(api.request("POST", path, wine).content)
    bare = [row[:13] for row in wine["data"]]
    assert "cultivar" not in texts(api.request("POST", path, bare).content)
    other = texts(api.request("POST", path, wine, label="hue", y=3).content)
    assert {"hue", "PC3 (11.1%)"} <= other


@pytest.mark.parametrize(
    ("name", "options", "status", "code"),
    [
        ("pie.svg", {}, 404, "no_such_plot"),
        ("scree.gif", {}, 404, "no_such_plot"),
        ("scores.svg", {"x": 4}, 422, "too_many_components"),
        ("scores.svg", {"x": 0}, 422, "invalid_option"),
        ("scores.svg", {"x": 2, "y": 2}, 422, "conflicting_options"),
        ("scores.svg", {"label": "grape"}, 422, "unknown_column"),
        ("reconstruction.svg", {"ranks": "1,9"}, 422, "too_many_components"),
    ],
)
def test_refusals(api, model, wine, name, options, status, code):
    assert api.refused(plot(model, name), wine, status, **options)["code"] == code


def test_rows_that_cannot_be_drawn(api, model):
    assert api.refused(plot(model, "scores.svg"), verb="GET")["code"] == "needs_rows"
    for kind in ("scores", "biplot", "control", "reconstruction"):
        assert api.refused(plot(model, f"{kind}.png"), [[1e300] * 13])["code"] == "out_of_range"
    gappy = [[None] + [1] * 12]
    assert api.refused(plot(model, "scores.svg"), gappy)["code"] == "missing_value"
    assert api.refused(plot(model, "scores.svg"), gappy, missing="drop")["code"] == "empty_column"


def test_a_one_component_model(api):
    model = api.fit(X[:, :1].copy())
    page = report(api, model, X[:, :1].copy()).text
    assert [*pictures(page)] == [
        "Scree plot", "Scores", "Loadings", "Control charts", "Reconstruction",
    ]  # fmt: skip
    assert api.refused(plot(model, "circle.svg"), verb="GET")["code"] == "too_many_components"


def test_an_lda_model(api, wine):
    model = api.fit(wine, method="lda", label="cultivar")
    drawn = pictures(report(api, model, wine).text)
    assert [*drawn] == ["Scree plot", "Scores", "Loadings"]
    assert "LD1 (68.7%)" in texts(drawn["Scores"])
    for kind in ("circle", "biplot", "control", "reconstruction"):
        assert api.refused(plot(model, f"{kind}.svg"), wine)["code"] == "wrong_method"


@pytest.mark.parametrize(
    ("fitted", "posted", "options"),
    [
        (X, X.mean(axis=0, keepdims=True), {"whiten": True, "unit_length": True}),
        (X * 1e-120, X * 1e-120, {"scaling": "none"}),
        (X * 1e50, np.zeros((3, 4)), {"center": False, "n_components": 2}),
        (X.astype("f4"), X.astype("f4"), {"scaling": "minmax"}),
    ],
)
def test_odd_models_and_rows_get_every_plot(api, fitted, posted, options):
    assert len(pictures(report(api, api.fit(fitted, **options), posted).text)) == len(KINDS)


def test_the_report_finds_what_was_planted(api):
    values = correlated(200, 5)
    values = np.c_[values, -2 * values[:, 0], np.ones(200)]
    model = api.fit(values, n_components=3, alpha=0.01)
    values[3, 1], values[17, 6] = np.nan, 50
    page = report(api, model, values, missing="drop").text
    assert "Constant columns have no part in the model: &#39;x6&#39;" in page
    assert ["Dropped for a gap", "row 3"] in table_under(page, "How the table was read")
    assert table_under(page, "Redundant pairs")[0] == ["x0", "x5", "-1.000"]
    row, t2, spe, cause = table_under(page, "The most unusual rows")[0]
    assert (row, cause, "▲" in t2, "▲" in spe) == ("17", "x6", False, True)
    shares = [line[3] for line in table_under(page, "Importance of the components")]
    assert shares == [f"{share:.1%}" for share in model["explained_variance_ratio"]]


def test_a_report_without_rows_stands_alone(api, model):
    reply = report(api, model)
    assert [*pictures(reply.text)] == ["Scree plot", "Loadings", "Correlation circle"]
    assert table_under(reply.text, "Leading columns")[0][1].startswith("flavanoids (+0.917)")
    assert not re.search(r'href=|src="(?!data:)|url\(', reply.text)
    assert reply.headers["content-security-policy"] in reply.text.replace("&#39;", "'")


def test_hostile_names_stay_text_on_a_server_without_a_home(tmp_path):
    data = [[*row, HOSTILE[at % 6]] for at, row in enumerate(correlated(30, 6).tolist())]
    rows = {"columns": [*HOSTILE, "<b>"], "data": data}
    (home := tmp_path / "a file").touch()
    env = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"], str(home))
    with pcaserve(tmp_path / "store", env=env | {"TMPDIR": str(tmp_path)}) as server:
        api = Api(server.client)
        model = api.fit(rows, label="<b>")
        page = report(api, model, rows).text
        assert not re.search("<script|<b>", page)
        assert "&lt;script&gt;" in page
        for title in ("Scores", "Loadings", "Correlation circle", "Biplot", "Reconstruction"):
            assert set(HOSTILE[:5]) <= texts(pictures(page)[title])
        assert api.request("POST", plot(model, "biplot.png"), rows).is_success
        headers = api.request("GET", plot(model, "loadings.svg")).headers
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert headers["x-content-type-options"] == "nosniff"
        assert not re.search("Warning|findfont|Traceback", server.log())


def test_plots_drawn_at_once_equal_those_drawn_in_turn(api, model, wine):
    def draw(kind):
        return api.request("POST", plot(model, f"{kind}.svg"), wine).raise_for_status().content

    with ThreadPoolExecutor(len(KINDS)) as threads:
        assert list(threads.map(draw, KINDS)) == list(map(draw, KINDS))


@pytest.mark.parametrize("shape", [(200_000, 4), (100, 1000)])
def test_a_large_table_makes_a_small_report(api, shape):
    values = correlated(*shape)
    page = report(api, api.fit(values, scores=False), values).text
    assert len(pictures(page)) == len(KINDS)
    assert len(page) < 3e6


def test_the_server_starts_without_the_plotting_library():
    code = "import sys, pcaserve.api.app; print({'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_report_has_the_rotation_and_the_rule(api, wine):
    model = api.fit(wine, rotation="varimax", select="kaiser")
    page = api.request("GET", f"/v1/models/{model['id']}/report").text
    assert f"({max(model['rotated_loadings'][0]):+.3g})" in page.partition("after varimax")[2]
    assert "The rule kaiser" in page


def drawn_texts(api, kind, frame, fit=None, **options):
    text = frame.to_csv(index=False)
    reply = api.request("POST", plot(fit or api.fit(text, **options), f"{kind}.svg"), text)
    return texts(reply.raise_for_status().content)


@pytest.mark.parametrize("kind", ["loadings", "circle", "biplot", "reconstruction"])
def test_long_names_that_differ_in_the_middle_can_be_told_apart(api, kind):
    parts = ["north", "south", "east", "west"]
    names = [f"temperature_of_the_{part}_reactor_in_degrees_celsius" for part in parts]
    found = drawn_texts(api, kind, pd.DataFrame(X, columns=names))
    assert [sum(part in text for text in found) for part in parts] == [1] * 4


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_cut_at_the_edge_of_an_image(api, kind):
    frame = pd.DataFrame(correlated(40, 14)).add_prefix("W" * 30).assign(group=["W" * 40, "b"] * 20)
    text = frame.to_csv(index=False)
    model = api.fit(text, label="group", n_components=3, alpha=0.05)
    png = (
        api.request("POST", plot(model, f"{kind}.png"), text, width=240).raise_for_status().content
    )
    pixels = np.array(Image.open(io.BytesIO(png)).convert("L"))
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255


def test_the_scree_plot_has_the_dropped_components(api, wine):
    shares = api.fit(wine)["explained_variance_ratio"]
    found = texts(api.request("GET", plot(api.fit(wine, n_components=2), "scree.svg")).content)
    assert {"Dropped", "PC3", f"{shares[2]:.1%}", "PC13"} <= found


def test_loadings_are_curves_along_a_numeric_header(api):
    spectra = pd.DataFrame(correlated(20, 100), columns=[f"{901 + 8 * at} nm" for at in range(100)])
    found = drawn_texts(api, "loadings", spectra)
    assert {"nm", "1000", "1600"} <= found
    assert not found & set(spectra.columns)
    yields = pd.DataFrame(X, columns=["3M", "6M", "2Y", "10Y"])
    assert "Term in years" in drawn_texts(api, "loadings", yields)


@pytest.mark.parametrize("steps", [{}, {"prepare": "lags:1"}])
def test_a_control_chart_has_times_episodes_and_causes(api, steps):
    frame = pd.DataFrame(correlated(400, 8)).add_prefix("sensor_")
    frame.insert(0, "stamp", pd.date_range("2024-03-01", periods=400, freq="h"))
    model = api.fit(frame.to_csv(index=False), n_components=3, alpha=0.001, **steps)
    frame.loc[240:259, "sensor_5"] += 30 * frame["sensor_5"].std()
    found = drawn_texts(api, "control", frame, model)
    assert "stamp" in found
    assert len(found & set(frame["stamp"].astype(str))) >= 2
    assert any(
        re.search(r"from 2024-03-11 00:00:00 for 2\d rows: sensor_5", text) for text in found
    )
    page = report(api, model, frame.to_csv(index=False), run=10).text
    ((_, start, _, _, causes),) = table_under(page, "Episodes")
    assert (start, causes[:9]) == ("2024-03-11 00:00:00", "sensor_5 ")


def test_a_few_dozen_rows_are_named(api):
    frame = pd.DataFrame(X).add_prefix("v").assign(town=[f"Town {at}" for at in range(40)])
    assert set(frame["town"]) <= drawn_texts(api, "scores", frame)
    assert set(frame["town"]) <= drawn_texts(api, "scores", frame, label="town")


@pytest.mark.parametrize(
    "options",
    [
        {"missing": "drop", "prepare": "diff"},
        {"missing": "iterative", "rotation": "varimax"},
        {"missing": "knn", "prepare": "snv,top:4"},
        {"missing": "mean", "method": "lda", "label": "group"},
        {"missing": "knn", "categorical": "group"},
    ],
)
def test_as_fitted_gives_the_scores_of_the_fit(api, options):
    frame = pd.DataFrame(correlated(60, 6)).add_prefix("v").assign(group=list("abc") * 20)
    frame.loc[[3, 20], "v1"] = np.nan
    text = frame.to_csv(index=False)
    model = api.fit(text, n_components=2, **options)
    reply = api.request("POST", plot(model, "scores.csv"), text, missing="as_fitted")
    close(pd.read_csv(io.StringIO(reply.raise_for_status().text)).iloc[:, -2:], model["scores"])
    report(api, model, text, missing="as_fitted")


def test_as_fitted_refuses_rows_in_which_top_finds_other_columns(api):
    model = api.fit(X * [100, 100, 1, 1], prepare="top:2", missing="mean")
    other = X * [1, 1, 1e4, 1e4]
    other[0, 0] = np.nan
    refusal = api.refused(plot(model, "scores.csv"), other, missing="as_fitted")
    assert refusal["code"] == "conflicting_options"


def test_sparse_rows_can_be_drawn(api):
    file = io.BytesIO()
    sparse.save_npz(file, sparse.csr_array(np.maximum(correlated(40, 8), 0)))
    model = api.fit(file.getvalue(), n_components=2)
    for name in ("figures", "report", "plots/scores.csv"):
        reply = api.client.post(f"/v1/models/{model['id']}/{name}", content=file.getvalue())
        assert reply.is_success, reply.text
