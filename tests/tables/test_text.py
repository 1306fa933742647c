import random
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcaserve.errors import PcaserveError
from pcaserve.tables import summaries
from pcaserve.tables.text import blocks
from tests.tables.samples import batches, numbers, read, refusal

NAN = np.nan
ROWS = [[1.5, 2], [3, 4.25], [5, 7]]
BODY = "1.5,2\n3,4.25\n5,7"
SITES = "site;a;b\nNîmes;1.5;2\nSète;3;4.25\nAlès;5;7"
DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("a;b\n1,5;2\n3;4,25\n5;7", None),
        ("\ufeffa,b,,\r1.5,2,,\r,,,\r3,4.25,,\r5,7,,", None),
        ("a,b\r\r\n1.5,2\r\r\n3,4.25\r\r\n5,7\r\r\n", None),
        (f"Lab run 7\n\na,b\n{BODY}", [1]),
        (f"Lab run 7,\na,b\n{BODY}", [1]),
        (f"Lab run 7, by me, today\n\na,b\n{BODY}", [1]),
        (f"Rate,100\nBy,me\n\na,b\n{BODY}", [1, 2]),
        (f"a,b\nmm,kg\n{BODY}", [2]),
        (f"a,b\n1/s,-\n{BODY}", [2]),
        ("t,a,b\n,-,-\nx,1.5,2\ny,3,4.25\nz,5,7", [2]),
        (f"Size,Size\na,b\n{BODY}", [1]),
        (f"# made today\n# a,b\n{BODY}", [1]),
        (f"```csv\na,b\n{BODY}\n```", [1, 6]),
        (f"a,b\n{BODY}\nTotal,13.25", [5]),
        (f"a,b\n{BODY}\nTotal,13.25\nMean,4.42\nSD,2.5", [5, 6, 7]),
        ('"","a","b"\n"1",1.5,2\n"2",3,4.25\n"3",5,7', None),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 4.25\n"3" 5 7', None),
        ("# a b\n  1.5   2\n 3\t4.25\n5 7  ", None),
        ("a\tb\n1,5\t2\n3\t4,25\n5\t7", None),
        ("a b\n1,5 2\n3 4,25\n5 7", None),
        ("| a | b |\n|---|---|\n| 1.5 | 2 |\n| 3 | 4.25 |\n| 5 | 7 |", [2]),
        ('a, b \n"1,5" , "2"\n3,"4,25"\n5,7', None),
        ("sep=;\na;b\n1.5;2\n3;4.25\n5;7\n\x1a", None),
        ("a,b\n+1.5,2.\n3e0,0.425D+01\n\uff15,7", None),
        ("t,a,b\nx;y,1.5,2\nx;z,3,4.25\ny;z,5,7", None),
        ("t,a,b\n2024_01,1.5,2\n2024_02,3,4.25\n2024_03,5,7", None),
        ("t;a;b\n31.01.2024;1,5;2\n01.02.2024;3;4,25\n02.02.2024;5;7", None),
        ('t,a,b\n"x,\n""y""",1.5,2\n5" disk,3,4.25\nz,5,7', None),
    ],
)
def test_one_table_in_many_guises(text, skipped):
    table = read(text)
    assert [name for at, name in enumerate(table.names) if at not in table.labels] == ["a", "b"]
    assert_array_equal(numbers(table), ROWS)
    assert not any(labels.fault for labels in table.labels.values())
    assert table.reading.get("skipped_lines") == skipped


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_labels_keep_their_accents(encoding):
    table = read(SITES.encode(encoding))
    assert table.names == ["site", "a", "b"]
    assert table.labels[0].cells == ["Nîmes", "Sète", "Alès"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    table = read(("s,a\n" + "x,1\n" * 100_000 + "Sète,2\n").encode(encoding))
    assert (table.labels[0].cells[-1], table.reading["encoding"]) == ("Sète", encoding)


@pytest.mark.parametrize(
    ("text", "options", "names", "rows"),
    [
        ("1,2\n3,?\n5,7", {}, None, [[1, 2], [3, NAN], [5, 7]]),
        ("NA,N/A,1\nNaN,null,2\n#N/A,,3", {}, None, [[NAN, NAN, 1], [NAN, NAN, 2], [NAN, NAN, 3]]),
        ("NA,NA\n1,2\n3,4", {}, None, [[NAN, NAN], [1, 2], [3, 4]]),
        ("x,,\ny,1,2\nz,3,4", {}, None, [[NAN, NAN], [1, 2], [3, 4]]),
        ("x,1,\ny,1,2\nz,3,4", {}, None, [[1, NAN], [1, 2], [3, 4]]),
        ("1.5,2", {}, None, [[1.5, 2]]),
        ("1,2,3,4", {}, None, [[1, 2, 3, 4]]),
        (",2,\n", {}, None, [[NAN, 2, NAN]]),
        ("s1,5.1,3.5,setosa", {}, None, [[5.1, 3.5]]),
        ("a,b\n1,", {}, ["a", "b"], [[1, NAN]]),
        ("a,b\n1.5,2", {}, ["a", "b"], [[1.5, 2]]),
        ("Run 7\n1.5,2\n3,4", {}, None, [[1.5, 2], [3, 4]]),
        ("body mass\n1\n2", {}, ["body mass"], [[1], [2]]),
        ("s,a\nx,1\ny,2\nTotal,9", {}, ["s", "a"], [[1], [2], [9]]),
        ("ID,a\n901,1.5\n902,3", {}, ["ID", "a"], [[901, 1.5], [902, 3]]),
        ("id,a\n007,1.5\n008,3", {}, ["id", "a"], [[1.5], [3]]),
        (",a\n0,1.5\n1,3", {}, ["", "a"], [[1.5], [3]]),
        (",0,1\n0,1.5,2\n1,3,4", {}, ["", "0", "1"], [[1.5, 2], [3, 4]]),
        ('"400","410"\n1.5,2', {}, ["400", "410"], [[1.5, 2]]),
        ("1,2,3,4\n2,4,6,8\n3,6,9,12", {}, None, np.outer([1, 2, 3], [1, 2, 3, 4])),
        ('a,b\n"1,234.5",−2\n"2,000",3', {}, ["a", "b"], [[1234.5, -2], [2000, 3]]),
        ("a;b\n1.234,5;1\xa0234\n2.000;3", {}, ["a", "b"], [[1234.5, 1234], [2000, 3]]),
        ("a;b\n1,234;5", {"decimal": ","}, ["a", "b"], [[1.234, 5]]),
        ("a;b\n1,234;5", {"decimal": "."}, ["a", "b"], [[1234, 5]]),
        ("a\n1,5\n2,5", {"delimiter": ";"}, ["a"], [[1.5], [2.5]]),
        ("4,5,6,7\n1,5,2,9", {"header": True}, list("4567"), [[1, 5, 2, 9]]),
        ("4,5,6,7\n1,5,2,9", {"header": False}, None, [[4, 5, 6, 7], [1, 5, 2, 9]]),
        ('9,"9\n\na,b\n1,2', {"skip_rows": 2}, ["a", "b"], [[1, 2]]),
        ("a,b\n-200,nd\n1,2", {"na_values": [-200, "nd"]}, ["a", "b"], [[NAN, NAN], [1, 2]]),
        ("幅,b\n1,2".encode("shift_jis"), {"encoding": "shift_jis"}, ["幅", "b"], [[1, 2]]),
    ],
)
def test_readings(text, options, names, rows):
    table = read(text, **options)
    assert table.names == names
    assert_array_equal(numbers(table), rows)


@pytest.mark.parametrize(
    ("text", "code", "line", "hint"),
    [
        ("a,b\n1,2\n3,4x\n5,7\n6,8", "not_a_number", 3, "column 'b'"),
        ("1,2x\n3,4\n5,6", "not_a_number", 1, "header=true"),
        ("s,a\nx,4x\ny,5\nz,6", "not_a_number", 2, "na_values"),
        ("s,a\nx,n.d.\ny,5\nz,6", "not_a_number", 2, "na_values"),
        ("s,a\nx,off\nx,5\nx,6", "not_a_number", 2, "na_values"),
        ("a\noff\noff\n1\n2\n3", "not_a_number", 2, "na_values"),
        ("s,a,b\nA,5,\nB,x,y\nC,1,2\nD,1,2\nE,1,2", "not_a_number", 3, "column 'a'"),
        ("a,b\n1,12%\n2,15\n3,7", "not_a_number", 2, "plain number"),
        ("a,b\n1,$12\n2,€15", "not_a_number", 2, "plain number"),
        ("a;b\n1;$1,234\n2;$2,345", "ambiguous_decimal", 2, "decimal="),
        ("a,b\n1,1_0\n2,3", "not_a_number", 2, "plain number"),
        ("a,b\n1,5,2\n3,4,25", "ragged_row", 2, "decimal mark"),
        ("s,a\nx,1,5\ny,2,5", "ragged_row", 2, "decimal mark"),
        ("a\n1,5\n2,5", "ragged_row", 2, "decimal mark"),
        ("a,b\n1,2\n3\n4,5", "ragged_row", 3, "same cells"),
        ("400,410,420,430\n0.2,0.5,0.4,0.9\n0.3,0.1,0.4,0.2", "ambiguous_header", 1, "header="),
        ("2019,2020\n1.5,2\n3,1", "ambiguous_header", 1, "header="),
        ("a;b\n1,234;5\n2,345;6\n7,100;9", "ambiguous_decimal", 2, "decimal="),
        ("a;b\n1.234;5\n2.345;6", "ambiguous_decimal", 2, "decimal="),
        ("a,b1,23,4", "no_line_ends", 1, "--data-binary"),
        ('a,b\n1,"x\n2,y\n3,z', "unclosed_quote", 2, "quote"),
        ("a,b\n", "empty_table", None, "no rows"),
        (" \n,,\n", "empty_table", None, "no rows"),
        (b"a,b\n\x81\x8d,1", "invalid_encoding", None, "encoding"),
    ],
)
def test_refusals(text, code, line, hint):
    error = refusal(text)
    assert (error.code, error.line) == (code, line)
    assert hint in error.detail


@pytest.mark.parametrize("encoding", ["zlib", "punycode", "nonsense", "a\0"])
def test_only_text_encodings_are_taken(encoding):
    assert refusal("1,2", encoding=encoding).code == "invalid_option"


def test_odd_lines_far_down_keep_their_numbers():
    plain = "x,1.5,2\n" * 60_000
    text = f's,a,b\n{plain}\n"two\nlines",3,4\n{plain},,\n,NA,NA\n{plain}Total,270003,360004\n'
    table = read(text)
    assert len(table.values) == 180_002
    assert table.lines[[60_000, 60_001, 120_001, -1]].tolist() == [60_003, 60_005, 120_006, 180_006]
    assert table.labels[0].cells[60_000] == "two\nlines"
    assert table.reading["skipped_lines"] == [180_007]


def test_valid_utf8_is_never_taken_for_another_encoding():
    rng = random.Random(0)
    for _ in range(100):
        label = "x" + "".join(rng.choices("aé−µ°ßЖ句✅€™½", k=rng.randrange(1, 6)))
        assert read(f"s,a\n{label},1\n").labels[0].cells == [label]


def test_any_text_is_read_or_refused():
    rng = random.Random(0)
    pieces = [
        *'12,,,;\t| \n\n\n\r".-#é',
        "a",
        "NA",
        "1.5",
        "1,234",
        "Total",
        "1e999",
        "sep=;",
        "id",
    ]
    choices = [{}, {}, {"header": True}, {"header": False}, {"skip_rows": 1}, {"delimiter": " "}]
    for _ in range(4000):
        text = "".join(rng.choices(pieces, k=rng.randrange(1, 25)))
        try:
            table = read(text, **rng.choice(choices))
        except PcaserveError:
            continue
        assert table.values.size
        assert len(table.lines) == len(table.values)
        assert table.names is None or len(table.names) == table.values.shape[1]


def public(name):
    if not DATA.is_dir():
        pytest.skip(f"The public data isn't at {DATA}")
    return read((DATA / name).read_bytes())


@pytest.mark.parametrize(
    ("name", "shape", "labels", "gaps"),
    [
        ("tables/USArrests_R.csv", (50, 4), 1, 0),
        ("tables/penguins.csv", (344, 5), 3, 8),
        ("tables/penguins_raw.csv", (344, 7), 10, 35),
        ("tables/kamyr.csv", (96, 10), 0, 53),
        ("tables/decathlon.csv", (41, 12), 2, 0),
        ("nist/certified.csv", (8, 3), 1, 0),
        ("tep/published.csv", (4, 3), 0, 0),
        ("tep/d00.dat", (52, 500), 0, 0),
        *[(f"tep/d{fault:02}_te.dat", (960, 52), 0, 0) for fault in (0, 1, 4, 5, 11)],
    ],
)
def test_public_tables(name, shape, labels, gaps):
    table = public(name)
    values = numbers(table)
    assert (values.shape, len(table.labels), np.isnan(values).sum()) == (shape, labels, gaps)
    assert not any(column.fault for column in table.labels.values())
    if name.endswith(".dat"):
        assert_array_equal(values, np.loadtxt(DATA / name))


def test_public_table_with_units_and_a_range():
    table = public("tables/cec_inverters_units_row.csv")
    faults = [column.fault for column in table.labels.values() if column.fault]
    assert [(fault.line, fault.column_name) for fault in faults] == [(2546, "Vac")]
    assert (numbers(table).shape, table.reading["skipped_lines"]) == ((3264, 13), [2, 3])


def test_public_columns_have_their_certified_means():
    certified = public("nist/certified.csv")
    for name, (count, mean, _) in zip(certified.cells(0), numbers(certified), strict=True):
        values = public(f"nist/{name}.csv").values
        assert values.shape == (count, 1)
        assert values.mean() == pytest.approx(mean, rel=1e-13)


@pytest.mark.parametrize("width", [2, 400])
def test_totals_are_found_wherever_blocks_end(monkeypatch, width):
    def line(label, cell):
        return ",".join([label, *[str(cell)] * width]) + "\n"

    monkeypatch.setattr(blocks, "FIRST_BYTES", 12 * len(line("r", 1.5)))
    for count in range(8, 60):
        text = line("name", "x") + line("r", 1.5) * count
        assert len(read(text + line("Total", 1.5 * count) + line("SD", 0)).values) == count


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("s,a,b\nTotal,16,20\nw,1,2\nx,3,4\ny,5,6\nz,7,8", [2]),
        ("s,a,b\nw,1,2\nx,3,4\ny,5,6\nz,7,8\nTotal,16,20\nSD,2,2\n\nSource: us,,", [6, 7, 9]),
        ("s,a,b\nw,1,2\nx,3,4\nN Total,4,6\ny,5,6\nz,7,8\nS Total,12,14\nSum,16,20", [4, 7, 8]),
        ("s,a,b\nSubtotal,4,6\nw,1,2\nx,3,4\nSubtotal,12,14\ny,5,6\nz,7,8", [2, 5]),
        ("a,b\n1,2\n3,4\nTotal,6\n5,6\n7,8", [4]),
        ("s,a,b\nTotal,1,2\nx,3,4\nz,5,6\nSum Ltd,7,8", None),
    ],
)
def test_totals_anywhere(text, skipped):
    table = read(text)
    assert_array_equal(numbers(table), [[1, 2], [3, 4], [5, 6], [7, 8]])
    assert table.reading.get("skipped_lines") == skipped


@pytest.mark.parametrize(("place", "held_cells"), [("above", 9999), ("below", 9999), ("below", 1)])
def test_a_stream_s_subtotals_are_found_across_blocks(monkeypatch, place, held_cells):
    monkeypatch.setattr(blocks, "FIRST_BYTES", 256)
    monkeypatch.setattr(summaries, "HELD_CELLS", held_cells)
    groups = np.split(np.random.default_rng(0).integers(1, 99, (900, 3)), [40, 45, 300, 700])
    lines, firm = ["site,a,b,c"], [7, 8, 9]
    for group in groups:
        rows = ["x,{},{},{}".format(*row) for row in group]
        total = ["Subtotal,{},{},{}".format(*group.sum(axis=0))]
        lines += total + rows if place == "above" else rows + total
    lines.append("Total SA,{},{},{}".format(*firm))
    lines += ["x,1,2,3"] * 30
    parts = batches("\n".join(lines).encode())
    assert len(parts) > 4
    found = np.vstack([numbers(part) for part in parts])
    assert sorted(found.tolist()) == sorted([*np.vstack(groups).tolist(), firm, *[[1, 2, 3]] * 30])
    wanted = [line for line, text in enumerate(lines, 1) if text.startswith("Subtotal")]
    assert parts[-1].reading["skipped_lines"] == wanted


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n12.5%,"$1,200.50"\n,-$3\n50%,$0',
        "a;b\n12,5 %;1.200,50\xa0€\nNA;-3 €\n50 %;0 €",
    ],
)
def test_columns_of_percentages_and_money(text):
    assert_array_equal(read(text).values, [[0.125, 1200.5], [np.nan, -3], [0.5, 0]])


def test_a_percent_column_stays_one_far_down():
    assert refusal("a,b\n" + "1,5%\n" * 60_000 + "1,5\n" * 400_000).line == 60_002


@pytest.mark.parametrize("unit", ["1-5", "000s", "$000"])
def test_a_unit_may_have_digits(unit):
    table = read(f"a,b,c\nEUR,kg,{unit}\n1,2,3\n4,5,7\n2,2,1")
    assert (len(table.values), table.reading["skipped_lines"]) == (3, [2])


def test_rows_of_separators_are_reported():
    assert read(",\na,b\n1,2\n,\n\n3,4").reading["blank_lines"] == [4]


def test_a_mean_is_known_under_a_long_table_with_gaps():
    text = "s,a,b\n" + "r,1,\nr,,2\nr,3,4\n" * 40_000 + "mean,2,3\ncount,80000,80000\n"
    assert len(read(text).values) == 120_000


@pytest.mark.parametrize(
    "last", ["Total,7,17", "Mean,2.333,5.667" + "\n,," * 400_000], ids=["total", "mean"]
)
def test_a_footer_leaves_out_codes_and_may_have_a_blank_tail(last):
    text = f"n,a,b\nr,1,5\nr,2,3\nr,-999.0,-999.0\nr,4,9\n{last}"
    assert len(read(text, na_values=["-999"]).values) == 4


def test_a_footer_may_have_ten_rows():
    assert len(read("s,a\n" + "r,1\nr,3\n" * 20 + "Mean,2\n" + "SD,1\n" * 9).values) == 40


@pytest.mark.parametrize("row", range(4))
def test_a_line_end_within_a_label_does_not_change_the_delimiter(row):
    sites = ["site 1"] * 20
    sites[row] = '"first line\nsecond ""line"""'
    table = read("a,site,b,c\n" + "".join(f"1.5,{site},2.5,3.5\n" for site in sites))
    assert table.labels[1].cells[row] == 'first line\nsecond "line"'
    assert_array_equal(numbers(table), [[1.5, 2.5, 3.5]] * 20)


@pytest.mark.parametrize("labels", [["Dissolved", "Total"], ["Dissolved", "Solid", "Total"]])
def test_rows_that_are_only_called_total_stay(labels):
    values = np.random.default_rng(0).uniform(0, 1, (30_000, 2)).round(2)
    rows = (f"{labels[at % len(labels)]},2020,{a},{b}\n" for at, (a, b) in enumerate(values))
    text = "fraction,year,a,b\n" + "".join(rows)
    assert_array_equal(numbers(read(text))[:, 1:], values)
    assert sum(len(part.values) for part in batches(text.encode())) == len(values)


def test_a_group_of_one_row_has_a_subtotal_too():
    table = read("s,a,b\nw,1,2\nx,3,4\nN Total,4,6\ny,5,6\nS Total,5,6\nz,7,8\nq,1,1")
    assert table.reading["skipped_lines"] == [4, 6]
