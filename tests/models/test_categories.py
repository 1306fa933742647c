"""Categories, supplementary columns and sample sheets."""

import io

import numpy as np
import pandas as pd
import pytest

import pcaserve
from tests.support.matrices import close, correlated, like

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.errors.PcaserveWarning")


def table(rows=90):
    frame = pd.DataFrame(correlated(rows, 3), columns=["a", "b", "c"])
    frame.insert(1, "site", pd.cut(frame.a.rank(), 3, labels=["low", "mid", "top"]).astype(str))
    frame["dose"] = np.random.default_rng(1).choice([2, 10, 50], rows)
    frame["wet"] = frame.b > frame.b.median()
    return frame


FRAME = table()
OPTIONS = {"categorical": "site,dose,wet", "n_components": 3}


def csv(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize("ddof", [0, 1])
def test_the_eigenvalues_are_those_of_mixed_data(api, ddof):
    numbers = FRAME[["a", "b", "c"]]
    flags = pd.get_dummies(FRAME[["site", "dose", "wet"]].astype(str)).astype(float)
    parts = [
        (numbers - numbers.mean()) / numbers.std(ddof=0),
        (flags - flags.mean()) / flags.mean() ** 0.5,
    ]
    model = api.fit(csv(FRAME), ddof=ddof, **OPTIONS)
    close(model["explained_variance"], np.linalg.svd(np.hstack(parts))[1][:3] ** 2 / 90)
    assert model["features"][5:9] == ["site=top", "dose=2", "dose=10", "dose=50"]


def test_a_row_alone_scores_alike_in_every_format(api):
    model = api.fit(csv(FRAME), **OPTIONS)
    row = FRAME.iloc[[7]]
    bodies = [csv(row), csv(row.iloc[:, ::-1]), row.to_csv(index=False, header=False)]
    bodies += [row.to_json(orient="records", double_precision=15), row.to_parquet(index=False)]
    bodies += [csv(row.astype({"dose": float})), csv(row).replace("True", "TRUE")]
    for body in bodies:
        close(api.apply(model, "transform", body)["scores"], model["scores"][7:8])


def test_a_level_that_the_fit_never_saw_is_named_or_is_a_gap(api):
    model, rows = api.fit(csv(FRAME), **OPTIONS), FRAME.iloc[:3].copy()
    rows.loc[2, "site"] = "lwo"
    problem = api.refused(f"/v1/models/{model['id']}/transform", csv(rows))
    assert [problem[key] for key in ("code", "line", "column_name")] == ["unknown_level", 4, "site"]
    unseen = api.apply(model, "transform", csv(rows), **problem["remedies"][0])
    rows.loc[2, "site"] = None
    close(unseen["scores"], api.apply(model, "transform", csv(rows), missing="model")["scores"])
    assert unseen["input"]["imputed_rows"] == [2]


def test_levels_that_come_late_join_a_stream_an_update_and_a_merge(api):
    frame = table(120_000).sort_values("site", ascending=False)
    whole = api.fit(csv(frame), scores=False, **OPTIONS)
    early, late = frame[:50_000], frame[50_000:]
    first = api.fit(csv(early), updatable=True, scores=False, **OPTIONS)
    turned = OPTIONS | {"categorical": "wet,site,dose", "updatable": True, "scores": False}
    second = api.fit(csv(late.iloc[:, ::-1]), **turned)
    assert len(first["features"]) < len(whole["features"])
    for model in (
        api.fit(csv(frame), stream=True, **OPTIONS),
        api.apply(first, "update", csv(late)),
        api.post("/v1/models/merge", {"models": [first["id"], second["id"]]}),
    ):
        assert model["features"] == whole["features"]
        close(like(model["components"], whole["components"]), whole["components"], 1e-8)
        close(model["scale"], whole["scale"])


@pytest.mark.parametrize("missing", ["drop", "mean", "knn", "iterative"])
def test_a_category_may_have_gaps(missing):
    frame = FRAME.copy()
    frame.loc[3, "site"], frame.loc[5, "a"] = None, np.nan
    model = pcaserve.fit(frame, missing=missing, prepare="snv", **OPTIONS)
    assert (model.n_samples, model.n_features) == (88 if missing == "drop" else 90, 11)


def test_categories_alone_will_do(api):
    model = api.fit(csv(FRAME[["site", "dose"]]), categorical="site,dose")
    close(sum(model["explained_variance"]), 4)
    options = {"categorical": "site,dose", "prepare": "diff"}
    assert "numbers" in api.refused("/v1/models", csv(FRAME[["site", "dose"]]), **options)["detail"]


def test_a_category_of_many_levels_meets_the_limits(api):
    frame = pd.DataFrame(
        {"x": np.arange(20_000) % 7 / 2, "who": [f"p{at}" for at in range(20_000)]}
    )
    for stream in (False, True):
        api.refused("/v1/models", csv(frame), 413, categorical="who", stream=stream)


def test_supplementary_columns_follow_their_definitions(api):
    frame = FRAME.copy()
    frame.loc[:9, "dose"] = np.nan
    model = api.fit(csv(frame), supplementary="dose,site", exclude="wet", n_components=2)
    scores, found = pd.DataFrame(model["scores"]), model["supplementary"]
    assert model["features"] == ["a", "b", "c"]
    close(found["dose"]["correlations"], scores.corrwith(frame.dose))
    means = scores.groupby(frame.site).transform("mean")
    close(found["site"]["eta2"], means.var() / scores.var())
    low = found["site"]["levels"]["low"]
    close(low["centre"], scores[frame.site == "low"].mean())
    close(low["v_test"], low["centre"] / np.sqrt(scores.var(ddof=0) / 30 * 60 / 89))
    as_levels = api.fit(csv(frame), supplementary="dose", categorical="dose")
    assert list(as_levels["supplementary"]["dose"]["levels"]) == ["2", "10", "50"]


def test_weights_are_copies_for_categories_and_supplementary_columns():
    weights = np.arange(90) % 3 + 1
    options = {"categorical": "site", "supplementary": "dose,wet", "n_components": 2}
    weighed = pcaserve.fit(FRAME.assign(w=weights), weights="w", **options)
    copied = pcaserve.fit(FRAME.loc[FRAME.index.repeat(weights)].reset_index(drop=True), **options)
    close(like(weighed.components, copied.components), copied.components)
    for model in (weighed, copied):
        model.training["dose"] = model.supplementary["dose"]["correlations"]
        model.training["wet"] = model.supplementary["wet"]["levels"]["true"]["v_test"]
    for name in ("dose", "wet"):
        close(weighed.training[name], copied.training[name])


COUNTS = "gene,s1,s2,s3,s4\ng1,10,12,30,33\ng2,5,4,1,2\ng3,7,9,8,6\n"
SHEET = pd.DataFrame(
    {
        "batch": ["x", "y", "x", "y", "z"],
        "sample": ["s4", "s3", "s2", "s1", "spare"],
        "group": ["treated", "treated", "control", "control", "none"],
        "age": [40, 31, 22, 13, 99],
    }
)


def with_sheet(api, path, sheet, counts=COUNTS, **query):
    files = {"file": ("counts.csv", counts), "labels": ("samples", sheet)}
    return api.client.post(path, params={"transpose": True, **query}, files=files)


def as_workbook(frame):
    file = io.BytesIO()
    frame.to_excel(file, index=False)
    return file.getvalue()


@pytest.mark.parametrize("columns", [list(SHEET), ["sample", "group"]], ids=["mixed", "words"])
@pytest.mark.parametrize(
    "saved",
    [
        csv,
        lambda frame: frame.to_csv(index=False, sep=";"),
        lambda frame: frame.to_json(orient="records"),
        lambda frame: frame.set_index("sample").to_parquet(),
        lambda frame: frame.set_index("sample").to_json(orient="split"),
        as_workbook,
    ],
)
def test_a_sample_sheet_is_joined_by_name(api, saved, columns):
    sheet = saved(SHEET[columns])
    reply = with_sheet(api, "/v1/models", sheet, label="group", format="csv")
    scores = pd.read_csv(io.StringIO(reply.text))
    assert scores["index"].tolist() == ["s1", "s2", "s3", "s4"]
    assert scores["group"].tolist() == ["control", "control", "treated", "treated"]
    plot = with_sheet(api, f"{reply.headers['location']}/plots/scores.svg", sheet)
    assert plot.is_success
    assert "treated" in plot.text


def test_a_sample_sheet_is_never_analysed_and_is_not_needed_later(api):
    model = with_sheet(api, "/v1/models", csv(SHEET), supplementary="age,group").json()
    assert model["features"] == ["g1", "g2", "g3"]
    wanted = np.corrcoef([13, 22, 31, 40], np.array(model["scores"])[:, 0])[0, 1]
    close(model["supplementary"]["age"]["correlations"][0], wanted)
    new = api.apply(model, "transform", "gene,s9\ng3,7\ng1,10\ng2,5\n", transpose=True)
    close(new["scores"], model["scores"][:1])
    lda = with_sheet(api, "/v1/models", csv(SHEET), method="lda", label="group").json()
    assert lda["classes"] == ["control", "treated"]


@pytest.mark.parametrize(
    ("sheet", "code", "words"),
    [
        (SHEET.drop(1), "unknown_sample", "'s3'"),
        (pd.concat([SHEET, SHEET[2:3]]), "duplicate_sample", "'s2'"),
        (SHEET.drop(columns="sample"), "unknown_sample", "transpose"),
    ],
)
def test_a_sheet_that_does_not_match_says_where(api, sheet, code, words):
    problem = with_sheet(api, "/v1/models", csv(sheet)).json()
    assert problem["code"] == code
    assert words in problem["detail"]


def test_python_takes_a_sheet_and_numbers_as_names():
    frame = pd.DataFrame(correlated(4, 2), columns=["a", "b"], index=[104, 101, 103, 102])
    sheet = pd.DataFrame({"no": [101, 102, 103, 104], "kind": list("xxyy")})
    model = pcaserve.fit(frame, labels=sheet, supplementary="kind")
    close(model.supplementary["kind"]["levels"]["x"]["centre"], model.scores[[1, 3]].mean(axis=0))
