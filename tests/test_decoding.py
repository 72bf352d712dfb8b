import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from schedlab.decoding import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "windows-1252"])
def test_a_short_text_is_read_as_it_was_written(encoding):
    assert decode("Peña’s\r\n".encode(encoding)).text == "Peña’s\r\n"


@pytest.mark.parametrize(
    "declaration", ['<?xml version="1.0" encoding="koi8-r"?>', '<meta charset="koi8-r">']
)
@pytest.mark.parametrize("ending", [b"", b"\x81"])
def test_a_declaration_in_the_text_is_not_obeyed(declaration, ending):
    assert "Peña" in decode(f"{declaration} Peña".encode("cp1252") + ending).text


@given(st.binary())
@example("山田　太郎、佐藤　花子".encode("shift-jis"))
def test_no_other_encoding_is_guessed(data):
    assert decode(b"id," + data).encoding in ("utf-8", "windows-1252", "iso-8859-1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_empty_file_is_no_cause_for_a_warning(encoding, caplog):
    assert (decode("".encode(encoding)).text, caplog.messages) == ("", [])
