"""A column of timestamps as local wall-clock time."""

from collections.abc import Callable
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from copb.errors import InputError
from copb.kernels.arrays import Bools, Floats
from copb.tables.cells import first_true, numbers, texts, whole, without_placeholders
from copb.tables.columns import from_numpy
from copb.tables.table import InputTable

DAY_S = 86_400
_SPREADSHEET_DAYS_AT_1970 = 25_569
_TIMESTAMP = (
    r"(?i)^(?P<date>[^:]+?)(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?"
    r"\s*(?P<half>[AP]M)?\s*(?P<utc>Z|UTC|GMT)?(?:(?P<offset_hours>[-+]\d\d):?(?P<offset_minutes>\d\d)?)?)?$"
)
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
    *(f"{order.replace(' ', mark)}{mark}%Y" for order in ("%d %m", "%m %d") for mark in "/-"),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)


def local_times(
    table: InputTable, column: str, timezone: str | None, local_zone: Callable[[], str | None]
) -> pa.Array:
    """timestamp[s] with no zone, null where the cell is empty.

    Times without an offset are local already. Those with one are moved to `timezone` if it is given.
    If not, an offset is taken to be the local one, unless some are UTC: then `local_zone` is asked.
    """

    def required_zone() -> str:
        if zone := timezone or local_zone():
            return zone
        raise InputError(
            f"{table.source}: its times are in UTC and it has no coordinates to tell the local zone by; "
            "write local times, or give --timezone"
        )

    cells = whole(table.data[column])
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        if zone is not None:
            is_utc = zone.upper().removeprefix("ETC/") in ("UTC", "+00:00", "Z", "GMT")
            cells = _wall_clock(cells, required_zone() if is_utc else timezone or zone)
        return cells.cast(pa.timestamp("s"), safe=False)

    strings = without_placeholders(texts(table, column))
    if pc.all(pc.match_substring_regex(strings, r"^\d[\d.,]*(e\+\d+)?$")).as_py() and not _has_dotted_dates(
        strings
    ):
        written_s, offset_s = _from_numbers(table, column)
    else:
        try:
            return strings.cast(pa.timestamp("s"))
        except pa.ArrowInvalid:
            written_s, offset_s = _from_text(table, column, strings)

    written, has_offset = _as_timestamps(written_s), ~np.isnan(offset_s)
    offsets_s = set(np.unique(offset_s[has_offset]))
    # London's own offsets are 0 in winter and an hour in summer.
    if not offsets_s or not (timezone or (0 in offsets_s and (offsets_s != {0, 3600} or local_zone()))):
        return written
    return pc.coalesce(_wall_clock(_as_timestamps(written_s - offset_s), required_zone()), written)


def _has_dotted_dates(strings: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(strings, r"\..*\.")).as_py())


def _as_timestamps(seconds: Floats) -> pa.Array:
    return from_numpy(np.nan_to_num(seconds).astype(np.int64), ~np.isnan(seconds), pa.timestamp("s"))


def _wall_clock(instants: pa.Array, timezone: str) -> pa.Array:
    try:
        return pc.local_timestamp(instants.cast(pa.timestamp(instants.type.unit, timezone)))
    except pa.ArrowInvalid:
        raise InputError(f"--timezone: {timezone!r} is not a zone's name, such as Europe/Madrid") from None


def _from_numbers(table: InputTable, column: str) -> tuple[Floats, Floats]:
    """Unix time in seconds or any finer unit, or a spreadsheet's days. Their ranges are far apart."""
    values = numbers(table, column, small=True)
    least, most = np.nanmin(values), np.nanmax(values)
    for per_second in (1, 10**3, 10**6, 10**9):
        if least >= 3e8 * per_second and most < 5e9 * per_second:
            return np.floor(np.round(values / per_second, 3)), np.zeros(len(values))
    if least >= 30_000 and most < 70_000 and most - least < 4000:
        return np.round((values - _SPREADSHEET_DAYS_AT_1970) * DAY_S), np.full(len(values), np.nan)
    raise table.cell_error(
        int(np.nanargmin(values)), column, "not a date and time such as 2024-06-05 08:30:00"
    )


def _from_text(table: InputTable, column: str, strings: pa.Array) -> tuple[Floats, Floats]:
    """Seconds since 1970 on the clock as written, and each offset from UTC (NaN if none is written)."""
    matches = pc.extract_regex(pc.utf8_normalize(strings, "NFKC"), _TIMESTAMP)
    fields = dict(zip((field.name for field in matches.type), matches.flatten(), strict=True))

    def number(name: str) -> Floats:
        digits = pc.if_else(pc.equal(fields[name], ""), None, fields[name])
        return np.asarray(digits.cast(pa.float64()))

    def has(name: str, pattern: str) -> Bools:
        return np.asarray(pc.match_substring_regex(fields[name], pattern, ignore_case=True).fill_null(False))

    hour = np.nan_to_num(number("hour"))
    wrong = first_true(pc.or_(pc.and_(matches.is_null(), strings.is_valid()), pa.array(hour >= 48)))
    if wrong is not None:
        raise table.cell_error(wrong, column, "not a date and time such as 2024-06-05 08:30:00")
    hour = np.where(has("half", "M"), hour % 12 + 12 * has("half", "P"), hour)
    clock_s = 3600 * hour + 60 * np.nan_to_num(number("minute")) + np.nan_to_num(number("second"))
    offset_hours = number("offset_hours")
    offset_s = 3600 * offset_hours + np.copysign(60 * np.nan_to_num(number("offset_minutes")), offset_hours)
    offset_s[has("utc", ".") & np.isnan(offset_s)] = 0
    return _days_since_1970(table, column, fields["date"]) * DAY_S + clock_s, offset_s


def _days_since_1970(table: InputTable, column: str, written: pa.Array) -> Floats:
    """One format must fit every date, and no other format may read them differently."""
    encoded = written.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    readings = [[_day_number(text, date_format) for text in distinct] for date_format in _DATE_FORMATS]
    best = min(readings, key=lambda days: days.count(None))

    def error(position: int, cause: str) -> InputError:
        return table.cell_error(pc.index(written, distinct[position]).as_py(), column, cause)

    if None in best:
        raise error(best.index(None), "not a date and time such as 2024-06-05 08:30:00")
    for other in readings:
        if None not in other and other != best:
            position = next(i for i, day in enumerate(other) if day != best[i])
            raise error(position, "which could be day first or month first; write dates as YYYY-MM-DD")
    return np.asarray(pa.array(best, pa.float64()).take(encoded.indices))


def _day_number(text: str, date_format: str) -> int | None:
    try:
        return (datetime.strptime(text, date_format).date() - date(1970, 1, 1)).days
    except ValueError:
        return None
