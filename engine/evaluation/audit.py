"""Audits generated days for copying, for leaking who was in the sample, and for sameness."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from copb.errors import InputError
from copb.evaluation import privacy
from copb.evaluation.days import Labels
from copb.evaluation.diversity import Diversity, diversity_of
from copb.evaluation.sources import Source
from copb.evaluation.timelines import Timelines, joined, timelines_of

MAX_DAYS = 100_000


@dataclass(frozen=True)
class Audit:
    generated_days: int
    overlap: dict[str, privacy.Overlap]
    """With the sample, under "intention" and "place" where both sides have them."""
    holdout_overlap: dict[str, privacy.Overlap]
    """With at most as many holdout days: what chance alone gives."""
    membership: privacy.Membership | None
    diversity: Diversity | None
    sample_diversity: Diversity | None
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join([f"{self.generated_days:,} generated days audited.", *self._lines(), *self.notes])

    def _lines(self) -> Iterator[str]:
        for side, overlaps in (("sample", self.overlap), ("holdout", self.holdout_overlap)):
            for kind, overlap in overlaps.items():
                yield (
                    f"Overlap with the {side}, by {kind}: {overlap.mean:.2%} on average, "
                    f"{overlap.closest:.1%} with the closest day; {overlap.copies:.2%} of days are copies."
                )
        if attack := self.membership:
            verdict = "the run LEAKS its sample" if attack.leaks else "no leak shows"
            best = max(attack.logistic_regression, attack.random_forest)
            if best > attack.chance_limit and not attack.leaks:
                verdict = "the sides differ, but the run is closer to the holdout: was it given their homes?"
            yield (
                f"Membership inference on {attack.people:,} people a side: logistic regression "
                f"{attack.logistic_regression:.1%}, random forest {attack.random_forest:.1%}. "
                f"Guessing reaches {attack.chance_limit:.1%}, so {verdict}."
            )
        for side, diversity in (("generated", self.diversity), ("sample", self.sample_diversity)):
            if diversity:
                differences = " and ".join(
                    f"{share:.1%} by {kind}" for kind, share in diversity.difference.items()
                )
                places = (
                    "" if diversity.places is None else f" Each visits {diversity.places:.1f} places in all."
                )
                yield (
                    f"Two days of one {side} person differ in {differences} of their half hours; "
                    f"{diversity.identical:.1%} of pairs are identical.{places}"
                )


def audit(
    *runs: Any,
    sample: Any = None,
    holdout: Any = None,
    max_days: int = MAX_DAYS,
    seed: int = 0,
    timezone: str | None = None,
) -> Audit:
    """Audits one or more runs (each a Run, its folder, or any file or table of stays).

    Diversity needs only a run of two days or more. Overlap needs `sample`, the real stays that the runs
    were calibrated on. Membership inference also needs `holdout`: stays of other people from the same source.
    """
    if not runs:
        raise InputError("There is no run to audit.")
    if holdout is not None and sample is None:
        raise InputError("--holdout needs --sample: the stays that the run was calibrated on.")
    if max_days < 1 or seed < 0:
        raise InputError("--max-days must be at least 1, and --seed at least 0.")
    sources = [Source(run, "the generated stays", timezone) for run in runs]
    real = {
        role: Source(stays, f"the {role}", timezone)
        for role, stays in (("sample", sample), ("holdout", holdout))
        if stays is not None
    }
    labels = Labels.of(next(real.get("sample", sources[0]).stays(), pa.table({})))
    generated = [_first_days(source, labels, max_days + 1) for source in sources]
    notes = [
        f"Only the first {max_days:,} days of {source.name} were audited; --max-days raises that."
        for source, days in zip(sources, generated, strict=True)
        if len(days) > max_days
    ]
    generated = [joined([days], max_days) for days in generated]
    observed = {role: _first_days(source, labels, None) for role, source in real.items()}

    kinds = set.intersection(*(set(days.codes) for days in (*generated, *observed.values())))
    codes = {kind: [run.codes[kind] for run in generated] for kind in sorted(kinds)}
    if not codes:
        raise InputError("An audit needs intentions in all of its files, or coordinates in all of them.")
    overlaps = {}
    for role, days in observed.items():
        # More days would hold a closer one by chance, so the holdout is thinned to the sample's size.
        rows = np.random.default_rng(seed).permutation(len(days))[: len(observed["sample"])]
        overlaps[role] = {
            kind: privacy.overlap_of(days.codes[kind][rows], each) for kind, each in codes.items()
        }

    membership, diversity = None, diversity_of(joined(generated, None))
    if "holdout" in observed:
        members, others = (privacy.features_by_person(days, codes) for days in observed.values())
        membership = privacy.infer_membership(members, others, seed)
    else:
        notes.append("Membership inference needs --holdout." if real else "The privacy audits need --sample.")
    if not diversity:
        notes.append("Diversity needs a run of two days or more.")
    return Audit(
        generated_days=sum(map(len, generated)),
        overlap=overlaps.get("sample", {}),
        holdout_overlap=overlaps.get("holdout", {}),
        membership=membership,
        diversity=diversity,
        sample_diversity=diversity_of(observed["sample"]) if observed else None,
        notes=notes,
    )


def _first_days(source: Source, labels: Labels, limit: int | None) -> Timelines:
    parts: list[Timelines] = []
    for days in source.days(labels):
        if len(days):
            parts.append(timelines_of(days))
        if limit and sum(map(len, parts)) >= limit:
            break
    if not parts:
        raise source.empty_error()
    return joined(parts, limit)
