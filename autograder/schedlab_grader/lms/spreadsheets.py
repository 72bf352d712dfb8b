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

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab_grader.lms.garbling import misread_part

MAX_BYTES = 10 * 1024 * 1024
MAX_ROWS = 20_000
HEADER_ROWS = 30
_MAX_UNPACKED_BYTES = 5 * MAX_BYTES
_LAST_XLSX_ROW = 1_048_576
_SAVE_AS = 'Save it as xlsx or as "CSV UTF-8".'
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str]

    def at(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def read_sheets(
    path: Path, header_score: Callable[[list[str]], int], encoding: str | None = None
) -> dict[str, list[Row]]:
    """The rows that are not empty, by sheet. A CSV file is one sheet with no name.

    The delimiter is the one under which some early row gets the best `header_score`.
    """
    data = _read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        return _read_workbook(data)
    if data.startswith(_OLD_EXCEL):
        raise InputError(f"It is an old Excel file, or has a password. {_SAVE_AS}")
    text = (_decode_as(data, encoding) if encoding else _decode(data)).removesuffix("\x1a")
    if "\0" in text:
        raise InputError(f"It is not a table of text. {_SAVE_AS} Or give its --encoding.")
    return {"": _read_csv(text, header_score)}


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise InputError("It is larger than 10 MiB. Keep only the id, name and email columns.")
    return data


def _decode_as(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise InputError(f'There is no encoding "{encoding}". Try one like cp949.') from None
    except UnicodeError:
        raise InputError(f"It is not valid {encoding}. {_SAVE_AS}") from None


def _decode(data: bytes) -> str:
    text, encoding = decode(data)
    if not encoding.startswith("utf") and "\0" not in text and (misread := misread_part(text)):
        row = len(re.split("\r*\n|\r", text[: misread.end()]))
        raise InputError(
            f"Row {row} is not UTF-8, and as Windows-1252 it reads {misread[0]!r}. {_SAVE_AS} "
            "Or give --encoding: cp1250 for Central European, cp1251 for Cyrillic, cp1254 for "
            "Turkish, cp949 for Korean, or cp1252 if that reading is right."
        )
    return text


def _read_csv(text: str, header_score: Callable[[list[str]], int]) -> list[Row]:
    text = text.removeprefix("\ufeff").replace("\r\r\n", "\n")

    def records(delimiter: str, strict: bool) -> Iterable[list[str]]:
        lines = io.StringIO(text, newline=None)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def score(delimiter: str) -> int:
        try:
            early = islice(filter(any, records(delimiter, strict=False)), HEADER_ROWS)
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
        raise InputError(f"It is damaged, or not an xlsx workbook. {_SAVE_AS}") from error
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
