"""An OpenStreetMap file as lines of text that Arrow can split, with no Python object for each element.

libosmium filters the file, joins ways to their nodes and writes what is left in its line format, OPL:

    n1 Tamenity=cafe,name=Sol x-15.4 y28.1
    w2 Tbuilding=yes Nn3x-15.4y28.1,n4x-15.5y28.1,...
    r5 Ttype=multipolygon,leisure=park Mw6@outer,w7@inner
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import pyarrow as pa
import pyarrow.compute as pc
from osmium.osm import NODE, NOTHING, RELATION, WAY

from copb.kernels.arrays import Bools
from copb.tables.columns import from_numpy, from_texts, to_numpy

_BATCH_BYTES = 1 << 22
_ESCAPE = re.compile("%([0-9a-f]+)%")


class OsmFile:
    def __init__(self, path: Path):
        suffixes = (
            "osm.pbf" if path.suffix.lower() == ".pbf" else "osm" + path.name.lower().rsplit(".osm")[-1]
        )
        self._file = osmium.io.File(str(path.absolute()), suffixes)
        self._locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
        self._locations.ignore_errors()

    def tagged(self, keys: Sequence[str]) -> Iterator[pa.Array]:
        """The lines of the elements that have any of these keys. Of relations, only those that are areas."""
        is_area = osmium.filter.TagFilter(("type", "multipolygon"), ("type", "boundary"))
        is_area.enable_for(RELATION)
        has_key, has_key_unless_node = osmium.filter.KeyFilter(*keys), osmium.filter.KeyFilter(*keys)
        has_key_unless_node.enable_for(WAY | RELATION)
        # Overpass may write a way before its nodes, which then need a pass of their own.
        with osmium.io.Reader(self._file, NOTHING) as reader:
            is_sorted = reader.header().get("sorting") == "Type_then_ID"
        for entities in [NODE | WAY | RELATION] if is_sorted else [NODE | RELATION, WAY]:
            yield from self._lines(entities, is_area, has_key_unless_node, self._locations, has_key)

    def ways(self, numbers: Sequence[int]) -> Iterator[pa.Array]:
        """The lines of these ways. `tagged` must have run, as it notes where the nodes are."""
        return self._lines(WAY, osmium.filter.IdFilter(numbers), self._locations)

    def _lines(self, entities: Any, *handlers: Any) -> Iterator[pa.Array]:
        with tempfile.TemporaryDirectory(prefix="copb-") as folder:
            filtered = Path(folder) / "filtered.opl"
            output = osmium.io.File(str(filtered), "opl,add_metadata=false,locations_on_ways=true")
            with osmium.SimpleWriter(output) as writer, osmium.io.Reader(self._file, entities) as reader:
                osmium.apply(reader, *handlers, writer)
            with filtered.open("rb") as file:
                while block := file.read(_BATCH_BYTES) + file.readline():
                    ends = pa.py_buffer(np.array([0, len(block) - 1], np.int32))
                    text = pa.StringArray.from_buffers(1, ends, pa.py_buffer(block))
                    yield pc.split_pattern(text, "\n").values


def fields_of(lines: pa.Array, count: int) -> list[pa.Array]:
    """The first fields of each line, without the letter that opens each."""
    split = pc.split_pattern(lines, " ")
    starts = to_numpy(split.offsets)[:-1]
    fields = (split.values.take(from_numpy(starts + position)) for position in range(count))
    return [pc.binary_replace_slice(field, 0, 1, "") for field in fields]


def ending_with(texts: pa.Array, ending: str) -> Bools:
    return to_numpy(pc.ends_with(texts, ending).cast(pa.int8())) > 0


def unescaped(texts: pa.Array) -> pa.Array:
    """OPL writes spaces, commas and most scripts as %HEX%."""
    encoded = texts.dictionary_encode()
    plain = [_ESCAPE.sub(lambda code: chr(int(code[1], 16)), text) for text in encoded.dictionary.to_pylist()]
    return from_texts(plain).take(encoded.indices)
