"""What separates the cells, and lines split into cells."""

import csv
import re
from collections.abc import Sequence
from statistics import mode
from typing import NamedTuple

from pcaserve.errors import InvalidError
from pcaserve.tables.columns import Columns
from pcaserve.tables.notation import looks_numeric
from pcaserve.tables.text.blocks import Block

SAMPLE_ROWS = 200
_CANDIDATES = "\t;|, "  # a tie goes to the earlier, since the later turn up within cells
_QUOTED = re.compile(r'"[^"]*"')
_QUOTED_CELL = re.compile(rf'(?<![^\n{_CANDIDATES}])"(?:[^"]|"")*+"(?![^\n{_CANDIDATES}])')
_WHOLE_LINE = re.compile(rb'(?m)^"((?:[^"\n]|"")*+)"[,;]*$')
_WORD = re.compile(r'"((?:[^"]|"")*+)"(?![^ ])|([^ ]+)')
_DECLARED = re.compile(r'"?sep=([\t;|,])"?[\t;|,]*')


class Rows(NamedTuple):
    """Rows of cells, none of them blank, and the line on which each starts."""

    cells: list[list[str]]
    lines: Sequence[int]
    blank: Sequence[int] = ()  # the lines among them that had only separators

    def after(self, count: int) -> Rows:
        top = self.lines[count - 1] if count else 0
        return Rows(self.cells[count:], self.lines[count:], [at for at in self.blank if at > top])


def probes[T](rows: Sequence[T], count: int) -> Sequence[T]:
    """A few rows that stand for the data: from the later half, so below any titles."""
    later = rows[len(rows) // 2 :]
    return later[:: -(-len(later) // count) or 1]


def declared(line: str) -> str | None:
    """The delimiter in Excel's `sep=;` line."""
    match = _DECLARED.fullmatch(line)
    return match[1] if match else None


def is_quoted_whole(text: bytes) -> bool:
    """Whether a spreadsheet took each line for one cell, and saved it so."""
    if not _WHOLE_LINE.match(text):
        return False
    lines = [line for line in text.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS] if line.strip()]
    if not all(map(_WHOLE_LINE.fullmatch, lines)):
        return False
    last = lines[-1].decode().rstrip(",;")[1:-1]
    return not looks_numeric(last) and any(map(looks_numeric, re.split(r"[,;\t|]", last)))


def unquoted_whole(block: Block) -> Block:
    return block._replace(
        text=_WHOLE_LINE.sub(lambda line: line[1].replace(b'""', b'"'), block.text)
    )


def quotes_names(lines: list[str], delimiter: str) -> bool:
    """R quotes names and no numbers, which tells the name "400" from the number."""
    if len(lines) < 2 or not lines[0].startswith('"'):
        return False
    first, second = (line.count('"') >= 2 * len(line.split(delimiter)) for line in lines[:2])
    return first and not second


def detect(lines: list[str], known: Columns | None) -> str:
    if known and lines and (before := known.conventions.delimiter):
        width = known.width + len(known.conventions.empty_columns)
        if len(_unquoted(lines[-1]).split(before)) == width > 1:
            return before
    text = "\n".join(lines[:SAMPLE_ROWS])
    if '"' in text:  # a line end within a cell starts no row
        text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)
    sample = list(filter(str.strip, text.split("\n")))
    body = [_unquoted(line) for line in probes(sample, 7)]
    joined = "".join(body)
    found = [c for c in _CANDIDATES if c in joined and 2 * sum(c in x for x in body) >= len(body)]
    if not found:
        return ","
    if len(found) == 1 and found != [" "]:
        return found[0]
    top = [_unquoted(line) for line in sample[:3]]
    scores = {candidate: _score(candidate, top, body) for candidate in found}
    best = max(found, key=scores.__getitem__)
    return "," if best == " " and not scores[best][0] else best


def split(lines: list[str], first_line: int, delimiter: str) -> Rows:
    """The cells of lines that have lost their line ends."""
    starts: Sequence[int] = range(first_line, first_line + len(lines))
    if delimiter == " ":
        cells = list(map(_split_at_spaces, lines))
    elif '"' in "".join(lines):
        cells, starts = _split_quoted(lines, first_line, delimiter)
    else:
        cells = [line.split(delimiter) for line in lines]
    if all(map(str.strip, map("".join, cells))):
        return Rows(cells, starts)
    kept = [at for at, row in enumerate(cells) if "".join(row).strip()]
    blank = [starts[at] for at, row in enumerate(cells) if row[1:] and not "".join(row).strip()]
    return Rows([cells[at] for at in kept], [starts[at] for at in kept], blank)


def _split_at_spaces(line: str) -> list[str]:
    """A quote that doesn't close on its line is a word, as it is among word vectors."""
    line = line.replace("\t", " ")
    if '"' not in line:
        return list(filter(None, line.split(" ")))
    return [bare or inner.replace('""', '"') for inner, bare in _WORD.findall(line)]


def _split_quoted(
    lines: list[str], first_line: int, delimiter: str
) -> tuple[list[list[str]], list[int]]:
    if '" ' in "".join(lines):
        padding = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
        lines = [padding.sub('"', line) for line in lines]
    ended = [line + "\n" for line in lines]
    # Strict, or a quote that is never closed would swallow the rows below it.
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    cells, starts, line = [], [], first_line
    try:
        for row in reader:
            cells.append(row)
            starts.append(line)
            line = first_line + reader.line_num
    except csv.Error:
        raise InvalidError(
            "unclosed_quote",
            f"Line {line} has a quoted cell that doesn't close at a separator, or is over"
            f' {csv.field_size_limit():,} characters long. Write a quote within quotes as "".',
            line=line,
        ) from None
    return cells, starts


def _unquoted(line: str) -> str:
    if '"' not in line:
        return line.strip(" ")
    return _QUOTED.sub(lambda cell: "0" if looks_numeric(cell[0][1:-1]) else "x", line).strip(" ")


def _score(delimiter: str, top: list[str], body: list[str]) -> tuple[bool, int, int, int]:
    """The right delimiter gives rows of one width, with many numbers and little else."""
    rows = [line.split(None if delimiter == " " else delimiter) for line in (*top, *body)]
    widths = list(map(len, rows))
    cells = [cell for row in rows[len(top) :] for cell in row[:100]]
    numbers = sum(1 for cell in cells if looks_numeric(cell))
    return numbers > 0, widths.count(mode(widths[len(top) :])), numbers, numbers - len(cells)
