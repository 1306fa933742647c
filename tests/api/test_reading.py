"""The rule for tables: act on what is conclusive, ask in doubt, and else take the numbers."""

import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support.matrices import close
from tests.tables.samples import workbook

RANDOM = np.random.default_rng(0)
VALUES = (RANDOM.normal(size=(24, 3)) @ [[2, 1, 1], [0, 2, 1], [0, 0, 1]] + [20, 50, 10]).round(2)
NAMES, ROWS = ["a", "b", "c"], VALUES.tolist()
SITES = [f"s{at}" for at in range(24)]
DAYS = pd.date_range("2021-01-04", periods=24, freq="7D")


def text(rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return file.getvalue()


def beside(name, cells, names=NAMES, rows=ROWS):
    return [[name, *names], *([cell, *row] for cell, row in zip(cells, rows, strict=True))]


def eigenvalues(values):
    return np.linalg.eigvalsh(np.corrcoef(np.transpose(values)))[::-1]


@pytest.fixture(params=["csv", "streamed", "workbook"])
def post(request, api):
    def posted(rows, **options):
        body = workbook(rows) if request.param == "workbook" else text(rows)
        stream = request.param == "streamed"
        return api.request("POST", "/v1/models", body, stream=stream, **options).json()

    return posted


def assert_clean(model, values=VALUES):
    assert "detail" not in model
    assert model["n_samples"] == len(values)
    close(model["explained_variance"], eigenvalues(values))


LABELS = {
    "counter": ("", range(1, 25), "row_names"),
    "from 0": ("Zeile", range(24), "row_number"),
    "with deleted rows": ("x", [*range(1, 12), *range(13, 26)], "row_number"),
    "named a number": ("Sample No.", range(101, 173, 3), "row_number"),
    "named a code": ("customer_code", RANDOM.permutation(24) * 977 + 50_000, "id"),
    "id": ("id", RANDOM.permutation(24) + 7, "id"),
    "compact dates": ("Datum", DAYS.strftime("%Y%m%d").astype(int)[::-1], "date"),
    "months": ("period", [202001 + at % 12 + at // 12 * 100 for at in range(24)], "date"),
    "serial dates": ("Order Date", RANDOM.integers(44_000, 45_000, 24), "date"),
    "epoch": ("timestamp", DAYS.as_unit("ms").astype(int), "date"),
    "elapsed": ("Time (s)", np.arange(24) / 4, "time"),
}


@pytest.mark.parametrize("case", LABELS)
def test_numbers_that_describe_the_rows_are_labels(post, case):
    name, cells, reason = LABELS[case]
    rows = beside(name, np.array(cells).tolist())
    assert_clean(model := post(rows))
    assert model["input"]["columns_set_aside"][0]["reason"] == reason
    if name:
        assert [warning["code"] for warning in model["warnings"]] == ["column_set_aside"]
        assert post(rows, literal=True)["n_features"] == 4
        assert post(rows, features=f"{name},a")["features"] == [name, "a"]


def test_a_counter_needs_no_name(post):
    assert_clean(post(beside("", range(24))[1:]))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", RANDOM.random(24).round(3)),
        ("index", RANDOM.poisson(0.6, 24)),
        ("datetime", RANDOM.random(24).round(3)),
        ("time", RANDOM.integers(20_000, 60_000, 24)),
        ("height", range(58, 82)),
        ("population", range(5_000_000, 5_240_000, 10_000)),
        ("x", RANDOM.integers(100_000, 999_999, 24)),
        ("score", [*RANDOM.integers(60, 98, 23), 99]),
        ("skewed", [*RANDOM.integers(0, 9, 23), 5123]),
    ],
)
def test_measurements_stay_whatever_their_name(post, name, cells):
    cells = np.array(cells).tolist()
    assert_clean(post(beside(name, cells)), np.c_[cells, VALUES])


def test_a_program_s_numbers_are_never_doubted(api):
    rows = beside("run", range(1, 25))
    rows[5][2] = -999
    model = api.fit({"columns": rows[0], "data": rows[1:]})
    assert (model["n_features"], model["warnings"][0]["code"]) == (4, "running_number")


def with_cell(value):
    rows = [NAMES, *map(list, ROWS)]
    rows[7][1] = value
    return rows


TOTAL, MEAN = VALUES.sum(axis=0).round(2).tolist(), VALUES.mean(axis=0).round(2).tolist()
SITE_ROWS = beside("site", SITES)
SECOND = [["year", "x", "y", "z"], *([2000 + at, at, at % 3, at % 2] for at in range(40))]
DOUBTS = {
    **{
        f"code {code}": (with_cell(code), "ambiguous_missing", np.delete(VALUES, 6, axis=0))
        for code in (-200, -999, 9999, -99.9, 999, -9999, -999.25)
    },
    "codes": (beside("plot", range(700_108, 700_180, 3)), "ambiguous_column", VALUES),
    "a rate in a total": ([*SITE_ROWS, ["Total", *TOTAL[:2], 9]], "ambiguous_summary", VALUES),
    "two tables": ([*SITE_ROWS, [], ["Annual"], *SECOND], "ambiguous_end", VALUES),
    "no title between": ([*SITE_ROWS, [], *SECOND], "ambiguous_end", VALUES),
    "joined files": ([*SITE_ROWS, *SITE_ROWS], "ambiguous_end", VALUES),
    "even numbers": (
        [[10, 20, 30, 40], *([*r, r[0] * r[1]] for r in ROWS[:4])],
        "ambiguous_header",
        None,
    ),
    "a stray": (with_cell("n.d."), "not_a_number", np.delete(VALUES, 6, axis=0)),
    "correlations": (np.corrcoef(VALUES.T).round(3).tolist(), "ambiguous_matrix", None),
}


@pytest.mark.parametrize("case", DOUBTS)
def test_a_doubt_is_asked_and_every_remedy_works(post, case):
    rows, code, wanted = DOUBTS[case]
    problem = post(rows, missing="drop")
    assert problem.get("code") == code
    for at, remedy in enumerate(problem["remedies"]):
        assert all(name in problem["detail"] for name in remedy)
        model = post(rows, missing="drop", **remedy)
        if at == 0 and wanted is not None:
            assert_clean(model, wanted)
        assert "components" in model or (code, at) == ("ambiguous_end", 2), model


@pytest.mark.parametrize(
    "footer",
    [
        [["Total", *TOTAL]],
        [["Mittelwert", *MEAN]],
        [["合計", *TOTAL], ["Moyenne", MEAN[0], "-", None]],
        [["min", *VALUES.min(axis=0)], ["SD", *VALUES.std(axis=0, ddof=1).round(2)]],
        [["END"]],
        [[], ["Source: the office of figures"], ["Printed today"]],
    ],
)
def test_what_stands_under_a_table_is_skipped(post, footer):
    assert_clean(model := post([*SITE_ROWS, *footer]))
    assert len(model["input"]["skipped_lines"]) == sum(map(bool, footer))


def test_a_grade_is_data_and_counts_in_a_total(post):
    rows = beside("grade", ["Good", "Poor", "Average"] * 8)
    assert_clean(post(rows))
    assert_clean(post([*rows, ["Total", *TOTAL]]))
    assert post([*rows, ["Total", *TOTAL]], literal=True)["n_samples"] == 25


@pytest.mark.parametrize(
    "top",
    [
        [["date", 3, 6, 120]],
        [["date", 120, 3, 6]],
        [["Land", 2019, 2020, 2021]],
        [["Probe", 900.5, 1100, 1250]],
        [
            ["Text", "x 1", "y 1", "z 1"],
            ["Unit:", "%", "%", "%"],
            ["Factor", 1, 1, 1],
            ["t", *NAMES],
        ],
        [
            ["t", *NAMES],
            *(["t", *(f"{word} {name} from 1 to 5" for name in NAMES)] for word in "vwxyz"),
        ],
    ],
)
def test_rows_of_names(post, top):
    cells = DAYS.strftime("%Y-%m-%d") if top[0][0] == "date" else SITES
    assert_clean(model := post([*top, *beside("", cells)[1:]]))
    assert model["features"] in (NAMES, list(map(str, top[0][1:])))


@pytest.mark.parametrize("words", [(False, True), ("FALSCH", "WAHR")])
def test_booleans_are_numbers(post, words):
    flags = (VALUES[:, 0] > 20).tolist()
    rows = beside("flag", [words[flag] for flag in flags])
    assert_clean(post(rows), np.c_[flags, VALUES])
    assert_clean(post(rows[1:]), np.c_[flags, VALUES])
    assert post(with_cell(words[1]))["line"] == 8


WORDS = ["the", '"', ",", "#", "NA", "1990", '"', "total", *SITES[8:]]
VECTORS = "".join(f"{word} {a} {b} {c}\n" for word, (a, b, c) in zip(WORDS, ROWS, strict=True))
ARFF = "% about\n@RELATION 'x y'\n@attribute 'k k' {1,2}\n"
ARFF += "".join(f"@ATTRIBUTE {name} REAL % cm\n" for name in NAMES) + "@attribute s string\n@DATA\n"
ARFF += "".join(
    f"{at % 2 + 1}, {a},{b},{c},'it\\'s, 5%'\n% note\n" for at, (a, b, c) in enumerate(ROWS)
)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "body",
    [VECTORS, "24 3\n" + VECTORS, ARFF, text([line] for line in text(SITE_ROWS).splitlines())],
    ids=["glove", "word2vec", "arff", "quoted whole"],
)
def test_other_kinds_of_text(api, body, stream):
    assert_clean(model := api.fit(body, stream=stream))
    if not stream:
        assert api.apply(model, "transform", body)["scores"] == model["scores"]
        assert "1990" not in body or model.get("index", WORDS) == WORDS


def test_a_label_that_reads_na_stays(api):
    countries = ["DE", "NA", "FR"] * 8
    model = api.fit(text(beside("country", countries)), method="lda", label="country")
    assert model["classes"] == ["DE", "FR", "NA"]
    sexes = text(beside("sex", ["male", "NA", "female"] * 8))
    model = api.fit(sexes, method="lda", label="sex", missing="drop")
    assert model["classes"] == ["female", "male"]


def test_new_rows_are_read_as_at_the_fit(api):
    european = text(beside("run", range(1, 25), ["400", "410", "420"]), ";").replace(".", ",")
    model = api.fit(european)
    wanted = api.apply(model, "transform", [1234, 20, -999])["scores"]
    for body in ("5;1.234;20;-999", "run;400,0;410,0;420,0\n5;1.234;20;-999"):
        reply = api.apply(model, "transform", body)
        assert (reply["scores"], reply["index"]) == (wanted, [5])
    for row, code in (
        ("1.5;2;3", "not_a_number"),
        ("1%;2;3", "mixed_units"),
        ("true;2;3", "mixed_units"),
    ):
        assert api.refused(f"/v1/models/{model['id']}/transform", row)["code"] == code
    assert api.apply(model, "transform", "1.5;2;3", decimal=".")["scores"]


def test_a_first_row_in_steps_is_data_under_a_model(api):
    model = api.fit(text([[*row, row[0] * row[1]] for row in ROWS]))
    assert len(api.apply(model, "transform", "1,2,3,4\n5,2,7,1\n4,4,2,9")["scores"]) == 3


def test_records_need_a_model_with_names(api):
    path = f"/v1/models/{api.fit(ROWS)['id']}/transform"
    assert api.refused(path, [{"c": 1, "a": 2, "b": 3}])["code"] == "no_column_names"


LONG = 40_000  # rows, which is well past the first block


def long_text(head, early, late, delimiter=","):
    rows = [[early(at), at % 7 + 11_000, at * at % 11 + 22_000] for at in range(LONG)]
    rows += [[late(at), at % 7 + 11_000, at % 5 + 22_000] for at in range(LONG, 4 * LONG)]
    return text([[head, "b", "c"], *rows], delimiter)


@pytest.mark.parametrize("stream", [False, True])
def test_what_comes_late(api, stream):
    grouped = long_text("a", lambda at: at % 900, lambda _: "1.000", ";")
    problem = api.refused("/v1/models", grouped, stream=stream)
    assert (problem["code"], problem["line"]) == ("ambiguous_decimal", LONG + 2)
    fractions = long_text("a", lambda _: 1, lambda _: "1,5", ";")
    assert api.fit(fractions, stream=stream, scores=False)["mean"][0] == pytest.approx(1.375)
    notes = long_text("note", lambda _: "", lambda _: "seen")
    assert api.fit(notes, stream=stream, scores=False)["features"] == ["b", "c"]
    numbers = long_text("a", lambda _: "", lambda at: at % 3)
    model = api.fit(numbers, stream=stream, scores=False, missing="drop")
    assert (model["n_samples"], model["input"]["rows_dropped"]) == (3 * LONG, LONG)
    assert api.refused("/v1/models", numbers, stream=stream)["line"] == 2
    coded = long_text("a", lambda at: at % 9, lambda at: -999 if at == 99_000 else at % 9)
    assert api.refused("/v1/models", coded, stream=stream)["line"] == 99_002
    assert api.fit(coded, stream=stream, max_rows=99_000, scores=False)["n_samples"] == 99_000


def test_a_stream_refuses_a_counter_that_proves_to_be_none(api):
    body = long_text("x", lambda at: at, lambda at: at % 100)
    problem = api.refused("/v1/models", body, stream=True)
    assert (problem["code"], problem["line"]) == ("ambiguous_column", LONG + 2)


@pytest.mark.parametrize("stream", [False, True])
def test_a_charset_is_obeyed(api, stream):
    body = text([["幅", "b", "c"], *ROWS]).encode("shift_jis")
    headers = {"content-type": "text/csv; charset=Shift_JIS"}
    assert api.fit(body, headers=headers, stream=stream)["features"][0] == "幅"


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (b"$FL2@(#) IBM", "SPSS"),
        (b"MATLAB 5.0 MAT-file, Platform", "MATLAB"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (gzip.compress(b"X\n\0\0\0\3\0\4", mtime=0), "R file"),
    ],
)
def test_other_programs_files_are_named(api, body, name):
    assert name in api.refused("/v1/models", body, 415)["detail"]


@pytest.mark.parametrize("names", [NAMES, [400, 402, 404]], ids=["words", "numbers"])
def test_transposing(api, names):
    rows = [["id", *SITES], *([name, *row] for name, row in zip(names, VALUES.T, strict=True))]
    assert_clean(model := api.fit(text(rows), transpose=True))
    assert (model["features"], model["index"]) == (list(map(str, names)), SITES)
    close(api.apply(model, "transform", ROWS)["scores"], model["scores"])
    one = text(row[:2] for row in rows)
    close(api.apply(model, "transform", one, transpose=True)["scores"], model["scores"][:1])
    assert_clean(api.fit({"data": VALUES.T, "transpose": True}))
    rows[2][4] = ""
    problem = api.refused("/v1/models", text(rows), transpose=True)
    assert [problem[key] for key in ("line", "row", "column", "column_name")] == [3, 1, 4, "s3"]


@pytest.mark.parametrize("format", ["parquet", "arrow"])
@pytest.mark.parametrize(
    "index", [pd.Index(SITES, name="site"), pd.RangeIndex(5, 29), pd.Index(SITES)]
)
def test_a_pandas_index_comes_back(api, format, index):
    body = pd.DataFrame(VALUES, index, NAMES).to_parquet()
    file = io.BytesIO(api.request("POST", "/v1/models", body, format=format).content)
    frame = pd.read_parquet(file) if format == "parquet" else pa.ipc.open_stream(file).read_pandas()
    assert (frame.index.tolist(), frame.index.name) == (index.tolist(), index.name)
    assert frame.columns.tolist() == ["PC1", "PC2", "PC3"]


def test_inspecting(api):
    rows = beside("run", range(1, 25), [*NAMES, "site"], [[*row, "x"] for row in ROWS])
    rows[2][1], rows[3][2] = -999, None
    found = api.post("/v1/inspect", workbook([["About"]], Results=rows), exclude="c")
    assert [tuple(column.values()) for column in found["columns"]] == [
        ("run", "label", "row_number", 0),
        ("a", "feature", "numbers", 1),
        ("b", "feature", "numbers", 1),
        ("c", "excluded", "not_selected", 0),
        ("site", "label", "text", 0),
    ]
    assert (found["preview"][0], found["sheets"]) == (rows[1], ["Data", "Results"])
    (doubt,) = found["doubts"]
    assert doubt["remedies"] == [{"na_values": ["-999"]}, {"literal": True}]
    assert api.post("/v1/inspect", ROWS)["doubts"] == []


def test_the_messy_files(api, public_data):
    for name, answer in json.loads((public_data / "messy/answers.json").read_text()).items():
        body = (public_data / "messy" / name).read_bytes()
        options = dict([answer["options"].split("=")]) if "options" in answer else {}
        replies = [api.request("POST", "/v1/models", body, **options).json()]
        if answer["may_refuse"] and "remedies" in replies[0]:
            replies = [api.fit(body, **options, **each) for each in replies[0]["remedies"][:2]]
        wanted = answer["rows"], answer["columns"], pytest.approx(answer["first_eigenvalue"])
        keys = ("n_samples", "n_features", "explained_variance")
        found = [
            (n, p, values and values[0]) for n, p, values in (map(r.get, keys) for r in replies)
        ]
        assert wanted in found, (name, replies[0].get("detail"))


def test_the_ordinary_files(api, public_data):
    for path in sorted(public_data.glob("ordinary/*.csv")):
        numbers = pd.read_csv(path).select_dtypes("number")
        model = api.fit(path.read_bytes(), missing="drop")
        assert (model["features"], model["n_samples"]) == (list(numbers), len(numbers.dropna()))
