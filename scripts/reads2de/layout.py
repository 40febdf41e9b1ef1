"""The directory of the Snakefile, rules, environments and config: in the wheel, or a clone."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BUNDLED = _PACKAGE / "bundled"

WORKFLOW_ROOT = _BUNDLED if _BUNDLED.is_dir() else _PACKAGE.parent.parent
