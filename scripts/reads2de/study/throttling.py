"""Limiting how far downloads run ahead of the aligner, so that reads never fill the disk."""

from collections.abc import Sequence


def plan_download_slots(
    on_disk: Sequence[str], to_download: Sequence[str], max_on_disk: int
) -> dict[str, str | None]:
    """Map each run in `to_download` to the run that must be counted before its download starts."""
    queue = [*on_disk, *to_download]
    return {
        queue[index]: queue[index - max_on_disk] if index >= max_on_disk else None
        for index in range(len(on_disk), len(queue))
    }
