"""A calibration: everything that copb learns from a sample of real days, and the file that holds it."""

from os import PathLike
from pathlib import Path

import msgspec

from copb.calibration.habits import Habits, built_in_habits
from copb.calibration.movement import Movement, built_in_movement, paper_movement
from copb.calibration.surface import Surface
from copb.errors import InputError
from copb.files import written_whole
from copb.kernels.arrays import Floats

FORMAT = "copb calibration"
FORMAT_VERSION = 1
PAPER = "paper"


class _Header(msgspec.Struct):
    format: str
    format_version: int


class Calibration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Parameters and coarse maps only: nobody's trace or home."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    note: str
    """One line on where these figures came from."""
    movement: Movement
    homes: Surface | None = None
    habits: Habits

    def home_pull(self, lon: Floats, lat: Floats) -> Floats | None:
        """What to multiply home places' weights by, or None to leave them as they are."""
        return None if self.homes is None else self.homes.pull(lon, lat)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file. It may replace an earlier calibration, but nothing else."""
        check_destination(path)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with written_whole(Path(path)) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")


def load_calibration(source: Calibration | str | PathLike[str] | None = None) -> Calibration:
    """A file from `copb calibrate`, "paper" for the paper's plain rule, or None for the built-in one."""
    source = getattr(source, "calibration", source)  # what `calibrate` returns
    if isinstance(source, Calibration):
        return source
    if source is None:
        note = "built-in: habits, trip lengths and modes of the US (NHTS 2022) until you run `copb calibrate`"
        return Calibration(note=note, movement=built_in_movement(), habits=built_in_habits())
    if source == PAPER:
        note = "the paper's plain gravity rule, with the habits and modes of the US (NHTS 2022)"
        return Calibration(note=note, movement=paper_movement(), habits=built_in_habits())
    return _read(Path(source))


def check_destination(path: str | PathLike[str]) -> None:
    """Refuse a path that holds anything but a calibration."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"--out {path} is a folder; name a file, such as {path / 'calibration.json'}")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if f'"{FORMAT}"'.encode() not in file.read(200):
                raise InputError(f"--out {path} exists and is not a calibration; choose another name")


def _read(path: Path) -> Calibration:
    try:
        text = path.read_text(encoding="utf-8-sig")
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise ValueError(f"its format is {header.format!r}")
        if header.format_version <= FORMAT_VERSION:
            return msgspec.json.decode(text, type=Calibration)
    except OSError as error:
        raise InputError(f"cannot read the calibration {path}: {error.strerror}") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a valid calibration from `copb calibrate`: {error}") from None
    raise InputError(
        f"{path} has format version {header.format_version}, but this copb reads up to {FORMAT_VERSION}; "
        "upgrade copb"
    )
