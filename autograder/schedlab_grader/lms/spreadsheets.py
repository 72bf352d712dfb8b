"""A CSV or xlsx file as rows of text, numbered as a spreadsheet shows them."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from schedlab.errors import InputError
from schedlab.wording import some
from schedlab_grader.lms.encodings import SAVE_AS, read_text

MAX_BYTES = 10 * 1024 * 1024
MAX_ROWS = 20_000
_HEADER_ROWS = 30
_MAX_UNPACKED_BYTES = 5 * MAX_BYTES
_LAST_XLSX_ROW = 1_048_576
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str]

    def at(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    # The rows that are not empty. With no header, those of every sheet.
    rows: list[Row]
    header: Row | None
    # What had to be assumed, in sentences.
    notes: list[str]

    @property
    def body(self) -> list[Row]:
        return [row for row in self.rows if self.header and row.number > self.header.number]


def read_table(
    path: Path,
    header_score: Callable[[list[str]], int],
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table. The early row with the best `header_score` is its header."""
    data, notes = _read_bytes(path), []
    if data.startswith(_OLD_EXCEL):
        raise InputError(f"It is an old Excel file, or has a password. {SAVE_AS}")
    if data.startswith(b"PK\x03\x04"):
        sheets = _read_workbook(data)
        if sheet is not None and sheet not in sheets:
            raise InputError(f'It has no sheet "{sheet}". Choose from: {some(sheets, 10)}.')
        sheets = sheets if sheet is None else {sheet: sheets[sheet]}
    else:
        text, assumed = read_text(data, encoding)
        if "\0" in text:
            raise InputError(f"It is not a table of text. {SAVE_AS} Or give its --encoding.")
        sheets = {"": _read_csv(text, header_score)}
        if assumed:
            notes.append(f"{path.name} was read as {assumed}. If it is not, give --encoding.")
    tables = {}
    for name, rows in sheets.items():
        best = max(rows[:_HEADER_ROWS], key=lambda row: header_score(row.cells), default=None)
        if best and header_score(best.cells):
            tables[name] = Table(rows, best, notes)
    if len(tables) > 1:
        raise InputError(
            f"Several sheets have such a table: {some(tables, 10)}. Keep one or, for a roster, "
            "choose with --sheet NAME."
        )
    every_row = [row for rows in sheets.values() for row in rows]
    return next(iter(tables.values()), Table(every_row, None, notes))


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise InputError("It is larger than 10 MiB. Keep only the id, name and email columns.")
    return data


def _read_csv(text: str, header_score: Callable[[list[str]], int]) -> list[Row]:
    text = text.removeprefix("\ufeff").removesuffix("\x1a").replace("\r\r\n", "\n")

    def records(delimiter: str, strict: bool) -> Iterable[list[str]]:
        lines = io.StringIO(text, newline=None)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def score(delimiter: str) -> int:
        try:
            early = islice(filter(any, records(delimiter, strict=False)), _HEADER_ROWS)
            return max(map(header_score, early), default=0)
        except csv.Error:
            return 0

    rows: list[Row] = []
    number = 0
    try:
        for number, cells in enumerate(records(max(",;\t|", key=score), strict=True), 1):
            _append(rows, number, cells)
    except csv.Error:
        raise InputError(
            f'Row {number + 1} has a quote (") that is not closed where its cell ends. '
            "Close it, or save the file again from a spreadsheet."
        ) from None
    return rows


def _read_workbook(data: bytes) -> dict[str, list[Row]]:
    import openpyxl  # Slow to import, and most rosters are CSV.

    sheets: dict[str, list[Row]] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise InputError("It unpacks to more than 50 MiB. Save the roster's sheet as CSV.")
            warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
            workbook: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in workbook.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # Some programs record the wrong size.
                    rows = sheets[sheet.title] = []
                    for number, cells in enumerate(islice(sheet.rows, _LAST_XLSX_ROW), 1):
                        _append(rows, number, [_as_shown(cell) for cell in cells])
    except InputError:
        raise
    except Exception as error:  # A damaged workbook can raise nearly anything.
        raise InputError(f"It is damaged, or not an xlsx workbook. {SAVE_AS}") from error
    return sheets


def _as_shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float) or value != int(value):
        return str(value)
    if abs(value) >= 10**15:
        return f"{value:.5E}"  # A spreadsheet keeps 15 digits, so the rest are not to be trusted.
    # The number 42 in the format 00000 shows as 00042.
    width = len(cell.number_format) if re.fullmatch("0+", cell.number_format or "") else 0
    return str(int(value)).zfill(width)


def _append(rows: list[Row], number: int, cells: list[str]) -> None:
    if any(cells):
        cells = [unicodedata.normalize("NFC", _INVISIBLE.sub("", cell)).strip() for cell in cells]
    if any(cells):
        rows.append(Row(number, cells))
    if len(rows) > MAX_ROWS:
        raise InputError(f"It has more than {MAX_ROWS:,} rows. Split it into smaller files.")
