"""Sorts more rows than fit in memory, by way of a temporary file."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from copb.tables.columns import to_numpy

_HELD_BYTES = 32 * 2**20
_PAGES_PER_RUN = 256


def in_order(
    tables: Iterable[pa.Table], key: str, scratch: Path, held_bytes: int = _HELD_BYTES
) -> Iterator[pa.Table]:
    """The rows of `tables` by the integer column `key`, with all rows of one key in the same table.

    Sorted runs are saved as small pages. Once the pages are read back in order of their first key, any row
    below the next page's first key is final, so about one page of each run is held at a time.
    """
    with tempfile.TemporaryFile(dir=scratch) as file:
        pages: list[tuple[int, int, int]] = []
        for run in _gathered(tables, held_bytes):
            run = run.sort_by(key)
            for page in run.to_batches(max(1, run.num_rows // _PAGES_PER_RUN)):
                offset = file.tell()
                pages.append((page[key][0].as_py(), offset, file.write(page.serialize())))
        pages.sort()
        held: list[pa.RecordBatch] = []
        read_bytes = 0
        for number, (_, offset, size) in enumerate(pages, 1):
            file.seek(offset)
            held.append(pa.ipc.read_record_batch(pa.py_buffer(file.read(size)), run.schema))
            read_bytes += size
            if number == len(pages):
                yield pa.Table.from_batches(held).sort_by(key)
            elif read_bytes >= held_bytes:
                rows = pa.Table.from_batches(held).sort_by(key)
                final = int(np.searchsorted(to_numpy(rows[key]), pages[number][0]))
                yield rows[:final]
                held, read_bytes = rows[final:].to_batches(), 0


def _gathered(tables: Iterable[pa.Table], least_bytes: int) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    held_bytes = 0
    for table in tables:
        if table.num_rows:
            held.append(table)
            held_bytes += table.nbytes
        if held_bytes >= least_bytes:
            yield pa.concat_tables(held)
            held, held_bytes = [], 0
    if held:
        yield pa.concat_tables(held)
