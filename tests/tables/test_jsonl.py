import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcaserve.errors import InvalidError
from tests.tables.samples import batches, read, refusal


def test_lists_keep_their_line_numbers():
    table = read('[1, 2]\r\n\r\n[null, "?"]', na_values=["?"])
    assert_array_equal(table.values, [[1, 2], [np.nan, np.nan]])
    assert (table.names, table.lines.tolist()) == (None, [1, 3])


def test_a_late_key_is_a_column_of_a_body_and_a_fault_in_a_stream():
    body = b'{"a": 1.000000000000000000000000}\n' * 40_000 + b'{"b": 2}'
    assert_array_equal(read(body).values[-2:], [[1, np.nan], [np.nan, 2]])
    with pytest.raises(InvalidError, match="Line 40001 has the key 'b'"):
        batches(body)


@pytest.mark.parametrize(
    ("last", "code"),
    [
        ("[5, ", "invalid_json"),
        ("[5, 6], [7, 8]", "invalid_json"),
        ("[5]", "ragged_row"),
        ('{"a": 5}', "ragged_row"),
        ("[5, [6]]", "not_a_number"),
        ("[5, true]", "not_a_number"),
    ],
)
def test_faults_name_their_line(last, code):
    error = refusal(f"[1, 2]\n\n[3, 4]\n{last}")
    assert (error.code, error.line) == (code, 4)


@pytest.mark.parametrize("rows", [2, 200_000])
def test_lines_past_max_rows_are_not_parsed(rows):
    body = b"[1, 2]\n\n" * rows + b"[3, 4]\nThe end"
    table = read(body, max_rows=rows)
    assert (table.values.shape, table.lines[-1]) == ((rows, 2), 2 * rows - 1)
    assert sum(len(table.values) for table in batches(body, max_rows=rows)) == rows
