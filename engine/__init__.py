"""Generate the daily movements of a city's whole population.

Each name is imported when it is first used, so that `import copb` is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from copb.calibration.calibrate import calibrate as calibrate
    from copb.errors import CopbError as CopbError
    from copb.errors import InputError as InputError
    from copb.errors import RunStopped as RunStopped
    from copb.evaluation.audit import audit as audit
    from copb.evaluation.evaluate import evaluate as evaluate
    from copb.evaluation.report.page import report as report
    from copb.export.export import export_run as export_run
    from copb.places.city import City as City
    from copb.places.demo import demo_city as demo_city
    from copb.places.gravity import Gravity as Gravity
    from copb.places.inspection import inspect as inspect
    from copb.runs.folder import Run as Run
    from copb.runs.generate import agenerate as agenerate
    from copb.runs.generate import estimate as estimate
    from copb.runs.generate import generate as generate
    from copb.runs.settings import Progress as Progress
    from copb.runs.stream import stream as stream

__version__ = "0.1.0"

_MODULE_OF = {
    "City": "places.city",
    "CopbError": "errors",
    "Gravity": "places.gravity",
    "InputError": "errors",
    "Progress": "runs.settings",
    "Run": "runs.folder",
    "RunStopped": "errors",
    "agenerate": "runs.generate",
    "audit": "evaluation.audit",
    "calibrate": "calibration.calibrate",
    "demo_city": "places.demo",
    "estimate": "runs.generate",
    "evaluate": "evaluation.evaluate",
    "export_run": "export.export",
    "generate": "runs.generate",
    "inspect": "places.inspection",
    "report": "evaluation.report.page",
    "stream": "runs.stream",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'copb' has no attribute {name!r}")
    return getattr(importlib.import_module(f"copb.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
