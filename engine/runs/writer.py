"""Writes one shard's parts to a run folder, which other shards may be writing to as well.

Beside the documented tables, `progress/` holds locks, drafts and a small record for each finished part.
run.json's totals are always added up afresh from those records, so a killed shard cannot corrupt them.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from copb.errors import InputError
from copb.files import written_whole
from copb.runs.folder import JOURNAL, MANIFEST, TABLES, Run, part_name, part_path, read_manifest

_PROGRESS = "progress"
_MANIFEST_LOCK = "run.lock"
_DESKTOP_LITTER = {".DS_Store", "Thumbs.db"}


def check_out(folder: Path) -> dict[str, Any] | None:
    """The manifest of the run in `folder`, or None if it is free. Refuses one that holds anything else."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise InputError(f"--out {folder} is a file; name a new or empty folder")
    names = {path.name for path in folder.iterdir()} - _DESKTOP_LITTER
    if MANIFEST in names:
        return read_manifest(folder)
    # Another shard may be between taking the lock and writing the manifest.
    starting = names == {_PROGRESS} and all(
        path.name == _MANIFEST_LOCK or path.name.endswith(f"-{MANIFEST}")
        for path in (folder / _PROGRESS).iterdir()
    )
    if names and not starting and not (folder / MANIFEST).exists():
        raise InputError(
            f"--out {folder} holds other files, such as {min(names)}; name a new or empty folder"
        )
    return None


def claim(folder: Path, manifest: dict[str, Any]) -> bool:
    """Make `folder` this run's, or check that it already is. Returns whether the run is new."""
    check_out(folder)
    (folder / _PROGRESS).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _PROGRESS / _MANIFEST_LOCK):
        if is_new := not (folder / MANIFEST).exists():
            _write_json(folder, folder / MANIFEST, manifest)
        else:
            _refuse_changes(folder, read_manifest(folder), manifest)
    for table in TABLES:
        (folder / table).mkdir(exist_ok=True)
    return is_new


def unclaim_if_empty(run: Run) -> None:
    """Free the folder of a new run that wrote and spent nothing, so that a corrected command can use it."""
    manifest = run.manifest
    if manifest["settings"]["shards"] == 1 and not manifest["counts"] and not manifest["usage"].get("tokens"):
        for name in (*TABLES, JOURNAL, _PROGRESS):
            shutil.rmtree(run.folder / name, ignore_errors=True)
        (run.folder / MANIFEST).unlink()


def _refuse_changes(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    changes = [
        f"{_option_of(name)} was {stored['settings'].get(name)} and is now {value}"
        for name, value in wanted["settings"].items()
        if name in stored["settings"] and stored["settings"][name] != value
    ] + [
        f"its {name} differs"
        for name in sorted(stored["inputs"].keys() | wanted["inputs"].keys())
        if stored["inputs"].get(name) != wanted["inputs"].get(name)
    ]
    if changes:
        raise InputError(f"--out {folder} holds a different run ({'; '.join(changes)}); name a new folder")


def _option_of(setting: str) -> str:
    return "the N of --shard I/N" if setting == "shards" else f"--{setting.replace('_', '-')}"


def _write_json(folder: Path, path: Path, content: Mapping[str, Any]) -> None:
    with written_whole(path, folder / _PROGRESS) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def add_up(totals: dict[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Add numbers key by key. A total stays None, which means unknown, only if every term is."""
    for name, value in more.items():
        totals[name] = totals.get(name) if value is None else (totals.get(name) or 0) + value
    return totals


def update_manifest(folder: Path, notes: Sequence[str] = ()) -> Run:
    """Bring run.json's totals up to date with every shard's records."""
    with FileLock(folder / _PROGRESS / _MANIFEST_LOCK):
        manifest = read_manifest(folder)
        manifest.update(counts={}, usage={}, notes=list(dict.fromkeys([*manifest["notes"], *notes])))
        for path in sorted((folder / _PROGRESS).glob("part-*.json")):
            add_up(manifest["counts"], json.loads(path.read_bytes()))
        for path in sorted((folder / _PROGRESS).glob("shard-*.json")):
            add_up(manifest["usage"], json.loads(path.read_bytes()))
        manifest["complete"] = manifest["counts"].get("people") == manifest["settings"]["people"]
        _write_json(folder, folder / MANIFEST, manifest)
    return Run(folder, manifest)


def residents_written(folder: Path) -> int:
    return sum(map(len, Run(folder, {}).part_ranges("stays")))


class ShardWriter:
    def __init__(self, folder: Path, shard: tuple[int, int]):
        self._folder = folder
        self._shard = shard
        self._drafts = folder / _PROGRESS / f"shard-{shard[0]}"

    @contextmanager
    def locked(self, wait_s: float) -> Iterator[None]:
        """Keep other writers off this shard. The system frees the lock if this process is killed."""
        lock = FileLock(self._drafts.with_suffix(".lock"), thread_local=False)
        try:
            lock.acquire(timeout=wait_s)
        except Timeout:
            what = "run" if self._shard[1] == 1 else "shard {}/{}".format(*self._shard)
            raise InputError(
                f"another process is writing this {what} to {self._folder}; wait for it to end"
            ) from None
        try:
            shutil.rmtree(self._drafts, ignore_errors=True)
            self._drafts.mkdir()
            yield
        finally:
            shutil.rmtree(self._drafts, ignore_errors=True)
            lock.release()

    def has(self, residents: range) -> bool:
        paths = [part_path(self._folder, table, residents) for table in TABLES]
        return all(path.exists() for path in (*paths, self._record_of(residents)))

    def write(
        self, residents: range, tables: Mapping[str, pa.RecordBatch], counts: Mapping[str, int]
    ) -> None:
        for table in TABLES:
            with (
                written_whole(part_path(self._folder, table, residents), self._drafts) as draft,
                pa.OSFile(str(draft), "wb") as file,
                pa.ipc.new_file(file, tables[table].schema) as arrow,
            ):
                arrow.write_batch(tables[table])
        _write_json(self._folder, self._record_of(residents), counts)

    def record_usage(self, usage: Mapping[str, Any]) -> None:
        _write_json(self._folder, self._drafts.with_suffix(".json"), usage)

    def _record_of(self, residents: range) -> Path:
        return self._folder / _PROGRESS / f"{part_name(residents)}.json"
