"""The closing summary of a run, in words."""

from collections.abc import Mapping
from typing import Any

from copb.runs.folder import Run

_HEADLINE_COUNTS = ("people", "person_days", "stays")


def summarise(run: Run) -> str:
    manifest = run.manifest
    settings, counts, city = manifest["settings"], manifest["counts"], manifest["city"]
    people, days = counts.get("people", 0), settings["days"]
    share = "" if manifest["complete"] else f" (of {settings['people']:,} in all shards)"
    lines = {
        "Run": f"{run.folder}: {counts.get('stays', 0):,} stays of {people:,} residents{share} "
        f"over {days} day{'s' * (days > 1)} from {settings['start_date']}",
        "City": f"{city['source']}, {city['places']:,} places, time zone {run.timezone}",
        "Plans": manifest["planner"]["note"],
        "Model": describe_usage(manifest["usage"]),
        "Counted": _listed({name: count for name, count in counts.items() if name not in _HEADLINE_COUNTS}),
        "Skipped places": _listed(manifest["skipped"]["places"]),
        "Skipped people": _listed(manifest["skipped"]["population"]),
    }
    labelled = [*lines.items(), *(("Note", note) for note in manifest["notes"])]
    return "\n".join(f"{label + ':':<8} {text}" for label, text in labelled if text)


def describe_usage(usage: Mapping[str, Any]) -> str:
    cost_usd = usage.get("cost_usd")
    tallies = _listed({name: count for name, count in usage.items() if name != "cost_usd"})
    return tallies + (f", ${cost_usd:,.4f}" if cost_usd else "")


def _listed(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count)
