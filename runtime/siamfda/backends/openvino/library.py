"""Importing OpenVINO with its telemetry off."""

import importlib
import sys
from functools import cache
from typing import Any

TELEMETRY = "openvino_telemetry"


@cache
def import_openvino() -> Any:
    """Its import reports to Intel through `TELEMETRY`, and uses a stub where that cannot be imported."""
    if TELEMETRY in sys.modules:  # the program has imported it for itself
        return importlib.import_module("openvino")
    sys.modules[TELEMETRY] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("openvino")
    finally:
        del sys.modules[TELEMETRY]
