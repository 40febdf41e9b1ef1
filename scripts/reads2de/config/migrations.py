"""Upgrading the values of a config that an earlier release wrote. The file is not modified."""

import logging
from collections.abc import Mapping
from typing import Any

from reads2de.config.validation import is_set

logger = logging.getLogger(__name__)


def migrate_config(mapping: Mapping[str, Any], label: str) -> dict[str, Any]:
    """Return `mapping` with obsolete values replaced, and warn of each change."""
    migrated = dict(mapping)
    if str(mapping.get("aligner")).strip().lower() == "minimap2":
        migrated["aligner"] = "builtin"
        has_index = is_set("index", migrated.pop("index", None))
        logger.warning(
            "%s: minimap2 has been replaced by the built-in aligner, so the reads are aligned "
            "with that and the counts may change slightly. Set `aligner: builtin`%s.",
            label,
            " and remove `index`, which is ignored: a new one is built from `genome`" * has_index,
        )
    return migrated
