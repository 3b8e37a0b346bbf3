"""Reads employment, age and gender out of profile columns, however they are worded."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from copb.kernels.arrays import Floats, Int8s
from copb.people.residents import Employment
from copb.tables.columns import to_numpy

UNKNOWN_GENDER, FEMALE, MALE = range(3)
WORKING_AGE_YEARS = 16
ADULT_AGE_YEARS = 18

# Column names are matched without spaces or punctuation, and values as lower-case words without accents.
_AGE_COLUMNS = (
    r"(person|respondent|r)?age(years|inyears|band|group|range|class|category|cat|bracket)?"
    r"|edad|alter|idade|年龄"
)
_GENDER_COLUMNS = r"(person|respondent|r)?(gender|sex)|sexo|sexe|genero|geschlecht|性别"
_STATUS_COLUMNS = (
    r"(employ(ment)?|emp|work(ing)?|job|labou?r(force)?|occupation(al)?|economic|activity)(status|type)"
    r"|employment|(economic|main)activity|status|persontype|situacionlaboral|erwerbsstatus"
)
_OCCUPATION_COLUMNS = r"occupation|job(title)?|profession|ocupacion|profesion|beruf|profissao|职业"
_FLAG_COLUMNS = {
    Employment.EMPLOYED: r"(is)?(employed|worker|working)|works|hasjob|employment",
    Employment.STUDENT: r"(is)?student|studies",
    Employment.RETIRED: r"(is)?retired",
    Employment.NOT_EMPLOYED: r"(is)?unemployed",
}

_BLANK = (
    r"|n ?a|nan|null|other|refused|missing|don ?t know|prefer not.*"
    r"|not (stated|applicable|ascertained)|un(known|certain|specified)"
)
_YES, _NO = r"y|yes|true|1|si|ja|oui", r"n|no|false|0|nein|non"
# The first match wins: "retired teacher" is retired, and "not working" is not working.
_STATUS_WORDS = {
    Employment.RETIRED: (
        r"\b(retire[de]|retirement$|pension(er|ist)|jubilad|retraite|rentner|aposentad|reformad)|退休"
    ),
    Employment.STUDENT: (
        r"\b(students?|pupils?|school ?(child|boy|girl)\w*|(under|post)grad\w*)\b(?! (advis|affairs|counsel))"
        r"|^((in|at|going to|attending|full time) )+(education|school|college|university)$"
        r"|^(school|child|minor|pre ?school(er)?|study(ing)?)$"
        r"|\b(estud|etudiant|schuler)|学生"
    ),
    Employment.NOT_EMPLOYED: (
        r"\b(not?|non|never|out of|without) ?(currently |in |the |paid )*(employ|work|labou?r|job|occupation)"
        r"|\b(unemploy|jobless|inactiv|looking (for|after)|job ?seek|seeking|unable to|long term sick)"
        r"|\b(home ?maker|house ?(wife|husband|person|work)|stay at home|keeping house|home duties)"
        r"|^(none|disabled|nilf|(full time )?(parent|mother|father))$"
        r"|\b(desemple|desempreg|parad[oa]$|en paro|am[ao] de casa|chom(age|eur)|arbeitslos|hausfrau)"
        r"|无业|失业"
    ),
    Employment.EMPLOYED: (
        r"\b(employ|work|(full|part) ?time|[fp]t$|freelanc|salaried|active$)"
        r"|\b(ocupad|emplead|empregad|trabaj|actif|salarie|erwerbstatig|angestellt)|在职"
    ),
}


@dataclass(frozen=True)
class Traits:
    """One entry a profile row in every array."""

    employment: Int8s
    age_years: Floats
    """NaN where unknown. A band counts as its middle."""
    gender: Int8s


def read_traits(profiles: pa.Table) -> Traits:
    """What the profile columns say. Children are students, whatever else is written."""
    age_years = np.full(profiles.num_rows, math.nan)
    for column in _columns(profiles, _AGE_COLUMNS):
        age_years = np.where(np.isnan(age_years), _interpret(column, _age_years), age_years)

    gender = np.zeros(profiles.num_rows)
    for column in _columns(profiles, _GENDER_COLUMNS):
        gender = np.where(gender, gender, _interpret(column, _gender))

    employment = np.zeros(profiles.num_rows)
    for evidence in _employment_evidence(profiles):
        employment = np.where(employment, employment, evidence)
    at_school = (age_years < ADULT_AGE_YEARS) & (employment != Employment.EMPLOYED)
    employment[at_school | (age_years < WORKING_AGE_YEARS)] = Employment.STUDENT
    return Traits(employment.astype(np.int8), age_years, gender.astype(np.int8))


def unread_traits(profiles: pa.Table) -> Iterator[str]:
    """A note for each column that names a trait and holds values that could not be understood."""
    readers: list[tuple[str, str, Callable[[str], bool]]] = [
        (_AGE_COLUMNS, "years, or bands such as 30-39", lambda text: not math.isnan(_age_years(text))),
        (_GENDER_COLUMNS, "female or male", lambda text: _gender(text) != UNKNOWN_GENDER),
        (
            f"{_STATUS_COLUMNS}|{_OCCUPATION_COLUMNS}",
            "employed, student, retired or not employed",
            lambda text: bool(_status(text) or _flag(text)),
        ),
    ]
    for pattern, advice, understood in readers:
        for name in _names(profiles, pattern):
            is_job = re.fullmatch(_OCCUPATION_COLUMNS, _squeezed(name))
            texts = (str(value) for value in profiles[name].unique().drop_null().to_pylist())
            unread = [
                text
                for text in texts
                if not (
                    re.fullmatch(_BLANK, _words(text)) or (_occupation(text) if is_job else understood(text))
                )
            ]
            if unread:
                shown = ", ".join(map(repr, unread[:3]))
                yield f"The compact planner takes {name} {shown} as unknown: it reads {advice}."


def _employment_evidence(profiles: pa.Table) -> Iterator[Floats]:
    """Each column's verdict, the most direct first."""
    for column in _columns(profiles, _STATUS_COLUMNS):
        yield _interpret(column, _status)
    flags = [
        (status, _interpret(column, _flag))
        for status, pattern in _FLAG_COLUMNS.items()
        for column in _columns(profiles, pattern)
    ]
    for status, flag in flags:
        yield np.where(flag > 0, float(status), 0.0)
    for status, flag in flags:
        if status == Employment.EMPLOYED:
            yield np.where(flag < 0, float(Employment.NOT_EMPLOYED), 0.0)
    for column in _columns(profiles, _OCCUPATION_COLUMNS):
        yield _interpret(column, _occupation)


def _words(text: str) -> str:
    """Lower-case words without accents or punctuation."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.sub(r"[\W_]+", " ", "".join(letters).casefold()).strip()


def _squeezed(name: str) -> str:
    return _words(name).replace(" ", "")


def _names(profiles: pa.Table, pattern: str) -> list[str]:
    return [name for name in profiles.column_names if re.fullmatch(pattern, _squeezed(name))]


def _columns(profiles: pa.Table, pattern: str) -> list[pa.ChunkedArray]:
    return [profiles[name] for name in _names(profiles, pattern)]


def _interpret(column: pa.ChunkedArray, read: Callable[[str], float]) -> Floats:
    """Applies `read` once to each distinct value, as text; a null is empty text."""
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    coded = values.dictionary_encode(null_encoding="encode")
    meanings = [read("" if value is None else str(value)) for value in coded.dictionary.to_pylist()]
    result: Floats = np.array(meanings, np.float64)[to_numpy(coded.indices)]
    return result


def _age_years(text: str) -> float:
    words = _words(text)
    if re.fullmatch(r"\s*-\d+(\.\d+)?\s*", text):  # surveys code a refusal as a negative number
        return math.nan
    numbers = [
        float(number.replace(",", ".")) for number in re.findall(r"\d+(?:[.,]\d+)?", text.replace(", ", " "))
    ]
    if not numbers:
        return {"child": 10, "teen": 15, "teenager": 15, "adult": 40, "senior": 73, "elderly": 75}.get(
            words, math.nan
        )
    low, high = numbers[0], numbers[-1]
    if not low <= high <= 125:
        return math.nan
    if len(numbers) == 1:
        if re.search(r"[+>≥]|over|older|above|more|plus|up$|_ge|以上", text.casefold()):
            high = 125
        elif re.search(r"[<≤]|under|less|below|younger|up to|_lt|以下", text.casefold()):
            low = 0
        elif re.fullmatch(r"\d0 ?s", words):
            high = low + 9
        else:
            return low
    if high >= 25:  # in a band such as 0-30, most who answer a survey are adults
        low = max(low, ADULT_AGE_YEARS)
    return (low + min(high, max(85, low + 8))) / 2


def _gender(text: str) -> int:
    # Numbers are left unread: surveys disagree on which is which, and so do languages on "h".
    words = _words(text)
    if re.fullmatch(
        r"[fw]|females?|wom[ae]n|girl|mujer|femenino|feminino|femme|mulher|weiblich|frau|女性?", words
    ):
        return FEMALE
    if re.fullmatch(r"m|males?|m[ae]n|boy|hombre|varon|masculino|homme|homem|mannlich|mann|男性?", words):
        return MALE
    return UNKNOWN_GENDER


def _flag(text: str) -> int:
    """1 for yes, -1 for no and 0 for anything else."""
    words = _words(text.removesuffix(".0"))
    return 0 if text.startswith("-") else bool(re.fullmatch(_YES, words)) - bool(re.fullmatch(_NO, words))


def _status(text: str) -> int:
    words = _words(text)
    return next((status for status, pattern in _STATUS_WORDS.items() if re.search(pattern, words)), 0)


def _occupation(text: str) -> int:
    """Any named job is employment."""
    words = _words(text)
    if words == "no":
        return Employment.NOT_EMPLOYED
    is_named = not re.fullmatch(_BLANK, words) and any(c.isalpha() for c in words)
    return _status(text) or (Employment.EMPLOYED if is_named else Employment.UNKNOWN)
