"""SHA-256 digests of a run's inputs, by which a resumed run knows that they have not changed."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from copb.places.city import City
from copb.tables.columns import from_numpy


def digest_of(source: Any) -> str:
    """The digest of a file, a folder of parts, a City, a table or data frame, or a plain value."""
    if isinstance(source, str | os.PathLike):
        return _digest_of_path(Path(source))
    if isinstance(source, City):
        places = source.places
        arrays = [
            from_numpy(x) for x in (places.lon, places.lat, places.kind, places.weight) if x is not None
        ]
        arrays += [column for column in (places.poi_id, places.name) if column is not None]
        source = pa.Table.from_arrays(arrays, [str(number) for number in range(len(arrays))])
    if not hasattr(source, "__arrow_c_stream__") and not hasattr(source, "columns"):
        return hashlib.sha256(msgspec.json.encode(source, enc_hook=repr)).hexdigest()
    digest = hashlib.sha256()
    table = pa.table(source)
    digest.update(repr(table.column_names).encode())
    for batch in table.combine_chunks().to_batches():
        digest.update(batch.serialize())
        for column in batch.columns:
            if pa.types.is_dictionary(column.type):
                digest.update(pa.RecordBatch.from_arrays([column.dictionary], ["words"]).serialize())
    return digest.hexdigest()


def _digest_of_path(path: Path) -> str:
    if path.is_dir():
        parts = sorted(part for part in path.rglob("[!.]*") if part.is_file())
        return digest_of([_digest_of_path(part) for part in parts])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
