"""The settings of the profile in use."""

import json
import os
from typing import Any

SETTINGS: dict[str, Any] = json.loads(os.environ["FMLBENCH_SETTINGS"])
if os.environ.get("FMLBENCH_TRIAL"):
    SETTINGS |= SETTINGS.get("trial", {})
