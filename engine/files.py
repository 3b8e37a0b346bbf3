"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def written_whole(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """A path for a file or folder, which becomes `path` if the block succeeds and is removed if it fails.

    The draft is beside `path`, or in the folder `drafts` on the same file system.
    """
    draft = (drafts or path.parent) / f".{os.urandom(6).hex()}-{path.name}"
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
