"""Whole vectors in one column, and an embeddings API's reply."""

import json

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import pcaserve
from pcaserve.tables import vector_cells
from pcaserve.tables.limits import Limits
from tests.support.matrices import close
from tests.support.vectors import FIRST_ID, FORMS, embeddings, records, reply, written
from tests.tables.samples import batches, read, refusal, workbook

FEW, SOME, MANY = embeddings(3, 4), embeddings(40, 16), embeddings(2500, 96)
sizes = pytest.mark.parametrize("vectors", [FEW, SOME, MANY], ids=["few", "some", "many"])
forms = pytest.mark.parametrize(("format", "spelling"), FORMS)


def entries(table):
    return table.values[:, : table.vector.width]


def column(table, name):
    return list(table.cells(table.names.index(name)))


@sizes
@pytest.mark.parametrize("spelling", ["list", "base64"])
@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_reply_is_a_matrix_in_index_order(vectors, spelling, sort_keys):
    order = np.random.default_rng(0).permutation(len(vectors))
    body = reply(vectors, spelling, order, sort_keys)
    for table in (read(body), *batches(body), read(body, vector="embedding")):
        assert_array_equal(table.values, vectors)
        assert (table.names, table.options) == (None, {})
    assert_array_equal(read(body, max_rows=2).values, vectors[:2])


@pytest.mark.parametrize("vectors", [SOME, MANY], ids=["some", "many"])
@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"index": 1}, "invalid_index", "index 1, as row 1"),
        ({"index": 10**6}, "invalid_index", "no row has"),
        ({"index": None}, "invalid_index", "no index"),
        ({"index": -1}, "invalid_index", "whole number"),
        ({"index": 0.5}, "invalid_index", "whole number"),
        ({"index": True}, "invalid_index", "whole number"),
        ({"embedding": [1, 2]}, "ragged_row", "has 2 numbers"),
        ({"embedding": []}, "ragged_row", "has 0 numbers"),
        ({"embedding": "AAAA*AAAAAAAAAAAA"}, "invalid_vector", "valid base64"),
        ({"embedding": "AAAAé"}, "invalid_vector", "valid base64"),
        ({"embedding": "AAAAAAAA"}, "invalid_vector", "6 bytes"),
        ({"embedding": [1, "2"]}, "invalid_vector", "'2' as entry 1"),
        ({"embedding": [1, True]}, "invalid_vector", "True as entry 1"),
        ({"embedding": [[1], [2]]}, "invalid_vector", "as entry 0"),
        ({"embedding": "[1,1_0]"}, "invalid_vector", "as entry 1"),
        ({"embedding": "[1,2"}, "invalid_vector", "closing bracket"),
        ({"embedding": 7}, "invalid_vector", "not a vector"),
    ],
)
def test_a_fault_in_a_reply_has_its_row(vectors, change, code, words):
    document = orjson.loads(reply(vectors))
    document["data"][-2] |= change
    error = refusal(orjson.dumps(document))
    assert (error.code, error.row) == (code, len(vectors) - 2)
    assert words in error.detail


@sizes
@forms
def test_vectors_and_their_labels(vectors, format, spelling):
    rows = records(vectors, spelling)
    body = written(rows, format)
    for parts in ([read(body, vector="e")], batches(body, vector="e")):
        assert_array_equal(np.vstack([entries(part) for part in parts]), vectors)
        for name in ("id", "title", "year"):
            cells = [cell for part in parts for cell in column(part, name)]
            assert cells == [row[name] for row in rows]
    assert_array_equal(entries(read(body, vector="e", max_rows=2)), vectors[:2])


@forms
def test_an_absent_vector_is_a_row_of_gaps(format, spelling):
    table = read(written(records([None, *SOME, None], spelling), format), vector="e")
    assert np.isnan(entries(table)[[0, -1]]).all()
    assert_array_equal(entries(table)[1:-1], SOME)


@forms
def test_a_vector_of_another_length_is_placed(format, spelling):
    error = refusal(written(records([*MANY, MANY[0, :5]], spelling), format), vector="e")
    assert (error.code, error.row, error.column_name) == ("ragged_row", len(MANY), "e")
    assert error.line == {"jsonl": len(MANY) + 1, "csv": 2 * len(MANY) + 2}.get(format)


@forms
def test_a_misspelt_vector_is_refused(format, spelling):
    error = refusal(written(records(FEW, spelling, "embedding"), format), vector="embeding")
    assert error.code == "unknown_column"
    assert "'embedding'" in error.detail


@forms
def test_vectors_count_against_the_limit_on_cells(format, spelling):
    body = written(records([MANY[0], *[None] * 499], spelling), format)
    with pytest.raises(pcaserve.PcaserveError, match="cells; the limit"):
        batches(body, Limits(max_bytes=150_000), vector="e")


@pytest.mark.parametrize("vectors", [SOME, MANY], ids=["some", "many"])
def test_long_lists_never_become_python_floats(vectors, monkeypatch):
    monkeypatch.setattr(vector_cells, "_from_text", None)
    slow = []
    monkeypatch.setattr(vector_cells, "_from_list", lambda cell: slow.append(1) or np.array(cell))
    nested = [{"a": {"b": {}, "c": {}}, "d": {}, **row} for row in records(vectors)]
    for body, options in [
        (reply(vectors), {}),
        (json.dumps(json.loads(reply(vectors)), indent=2), {}),
        (orjson.dumps({"data": nested, "vector": "e"}), {}),
        (written(records(vectors), "jsonl"), {"vector": "e"}),
        (written(records(vectors, "text"), "csv"), {"vector": "e"}),
    ]:
        assert_array_equal(entries(read(body, **options)), vectors)
        assert len(slow) < 3  # the last few of a long document may be too few for the bulk reader
        slow.clear()


def test_a_list_of_the_same_name_within_a_record_is_not_the_vector():
    rows = [{"meta": {"e": [9.0] * 16}, **row} for row in records(SOME)]
    table = read(orjson.dumps(rows), vector="e")
    assert_array_equal(entries(table), SOME)
    assert json.loads(column(table, "meta")[0]) == rows[0]["meta"]


@sizes
@pytest.mark.parametrize("orient", ["split", "columns", "table", "records"])
def test_what_pandas_writes(vectors, orient):
    frame = pd.DataFrame({"id": range(len(vectors)), "e": vectors.tolist()})
    table = read(frame.to_json(orient=orient), vector="e")
    close(entries(table), vectors, 1e-9)
    assert column(table, "id") == list(frame["id"])


@pytest.mark.parametrize(
    ("body", "vector"),
    [
        ('id,e\n7,"[1,2.5]"\n8,"[3,-4e0]"\n', "e"),
        ('7,"[1,2.5]"\n8,"[3,-4]"\n', "1"),
        ("7\t[1,2.5]\t\\N\n8\t[3,-4]\tx\n", "1"),
        ("id;e\r\n7;[1, 2.5]\r\n8;[3, -4]\r\n", "e"),
        ('id,e\n7,"{1,2.5}"\n8,"{3,-4}"\n', "e"),
        ('id,e\n7,"[ 1.\n  2.5]"\n8,[ 3. -4.]\n', "e"),
        ('Items\n\nid,e,\n7,"[1,2.5]",\n\n8,"[3,-4]",\n', "e"),
        ('e\n"[1,2.5]"\n"[3,-4]"\n', "e"),
        ('[[7, [1, 2.5]], [8, "[3,-4]"]]', "1"),
        ('{"id": [7, 8], "e": [[1, 2.5], [3, -4]]}', "e"),
        (workbook([["id", "e"], [7, "[1,2.5]"], [8, "[3,-4]"]]), "e"),
    ],
    ids=range(11),
)
def test_other_ways_to_write_them(body, vector):
    assert_array_equal(entries(read(body, vector=vector)), [[1, 2.5], [3, -4]])


def test_ids_keep_their_zeros():
    table = read('id,e\n007,"[1]"\n8,"[2]"\n', vector="e")
    assert column(table, "id") == ["007", "8"]


def test_a_list_without_vector_gets_the_remedy():
    assert refusal(orjson.dumps(records(FEW))).remedies == [{"vector": "e"}]


def test_from_python():
    wanted = pcaserve.fit(SOME, n_components=2)
    frame = pd.DataFrame({"e": list(SOME), "n": 1}, index=[f"doc {at}" for at in range(len(SOME))])
    for rows in (frame, frame.to_dict("records"), json.loads(reply(SOME, "base64"))):
        model = pcaserve.fit(rows, vector="e", n_components=2)
        close(model.transform(rows), wanted.scores, 1e-5)
    assert pcaserve.fit(frame, vector="e").index == list(frame.index)
    close(wanted.transform({"data": records(SOME)[0]}, vector="e"), wanted.scores[:1], 1e-5)


@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
def test_a_column_beside_the_vector_can_weigh_the_rows(format, tmp_path):
    rows = [row | {"w": 0.1 + at % 2} for at, row in enumerate(records(SOME, "base64"))]
    (path := tmp_path / "rows").write_bytes(written(rows, format))
    model = pcaserve.fit(path, vector="e", weights="w", supplementary="year")
    close(model.mean, np.average(SOME, 0, [row["w"] for row in rows]))
    assert "correlations" in model.supplementary["year"]


@pytest.mark.parametrize("option", [{"features": "id"}, {"categorical": "year"}, {"label": "e_0"}])
def test_a_vector_is_analysed_whole(option):
    with pytest.raises(pcaserve.PcaserveError, match="whole and alone"):
        pcaserve.fit(records(SOME), vector="e", **option)


def test_float16_is_judged_by_its_own_precision():
    flat = (embeddings(300, 3) @ embeddings(3, 12, seed=1)).astype(np.float16)
    for values, rank in [(flat, 3), (embeddings(1000, 384).astype(np.float16), 384)]:
        lists = pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
        table = pa.table({"id": range(FIRST_ID, FIRST_ID + len(values)), "e": lists})
        assert pcaserve.fit(values, center=False).n_components == rank
        assert pcaserve.fit(table, vector="e", center=False).n_components == rank
