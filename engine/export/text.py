"""Builds text a column at a time, and keeps users' words from being taken for markup or formulas."""

import gzip
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.kernels.arrays import Bools, Int32s

_XML_ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\t": "&#9;",
    "\n": "&#10;",
    "\r": "&#13;",
}
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[+-][\d.]*$"


@contextmanager
def open_output(path: Path) -> Iterator[BufferedIOBase]:
    """The file to write, compressed if its name ends in .gz."""
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            yield file
            return
        # With no name inside it, the archive is not unpacked under the draft's.
        with gzip.GzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0) as compressed:
            yield compressed


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = column.cast(pa.string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def join(*pieces: str | pa.Array) -> pa.Array:
    """Each row's pieces run together, or null if any is null."""
    return pc.binary_join_element_wise(*pieces, "")


def join_present(*pieces: str | pa.Array) -> pa.Array:
    """Each row's pieces run together, leaving out the null ones."""
    return pc.binary_join_element_wise(*pieces, "", null_handling="replace")


def only(where: Bools, text: str | pa.Array) -> pa.Array:
    return pc.if_else(where, text, pa.scalar(None, pa.string()))


def spread(text: pa.Array, where: Bools) -> pa.Array:
    """`text`, whose rows belong in turn to the true entries of `where`, with nulls between."""
    return text.take(pa.array(np.cumsum(where) - 1, mask=~where))


def grouped(text: pa.Array, opens_group: Bools) -> pa.Array:
    """The rows of each group run together, without a copy."""
    offsets = _offsets(text)[np.append(np.flatnonzero(opens_group), len(text))]
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), text.buffers()[2])


def as_bytes(text: pa.Array) -> pa.Buffer:
    """All the rows run together, without a copy."""
    offsets = _offsets(text)
    return text.buffers()[2][int(offsets[0]) : int(offsets[-1])]


def replaced(text: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    """`text` with single characters replaced, in the order given."""
    # Looking through the raw bytes is far quicker than a pass over the rows, and nearly always finds nothing.
    raw = as_bytes(text).to_pybytes()
    for character, replacement in replacements.items():
        if character.encode() in raw:
            text = pc.replace_substring(text, character, replacement)
    return text


def xml_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Values that can stand in an element or between quotes. Characters that XML forbids become U+FFFD."""
    text = as_text(column)
    if pa.types.is_integer(column.type):
        return text
    return replaced(pc.replace_substring_regex(text, _NOT_XML, "\ufffd"), _XML_ESCAPES)


def spreadsheet_text(column: pa.ChunkedArray) -> pa.Array:
    """Text with an apostrophe before any value that a spreadsheet would run as a formula."""
    text = as_text(column)
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(is_formula).as_py():
        return text
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(is_formula, join("'", text), text)


def _offsets(text: pa.Array) -> Int32s:
    return np.frombuffer(text.buffers()[1], np.int32)[text.offset : text.offset + len(text) + 1]
