"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def written_whole(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """A path to write to, which becomes `path` if the block succeeds and is removed if it fails.

    The draft is beside `path`, or in the folder `drafts` on the same file system.
    """
    draft = (drafts or path.parent) / f".{os.urandom(6).hex()}-{path.name}"
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
