"""Partition the genome into segments with a constant set of features."""

from typing import Any

from reads2de.annotation.kernels.layout import POSITION_SHIFT
from reads2de.core.jit import kernel


@kernel(allocates=False)
def sweep_events(
    events: Any, depth: Any, slot: Any, active: Any, bounds: Any, offsets: Any, members: Any
) -> int:
    """Fill `bounds`, `offsets` and, unless it is empty, `members`. Return the number of bounds."""
    segment_count = 1
    member_count = active_count = 0
    changed = False
    bounds[0] = offsets[0] = 0
    for index in range(events.size):
        event = events[index]
        member = (event & ((1 << POSITION_SHIFT) - 1)) >> 1
        is_start = event & 1
        depth[member] += 2 * is_start - 1
        if depth[member] == is_start:
            changed = True
            if is_start:
                active[active_count] = member
                slot[member] = active_count
                active_count += 1
            else:
                active_count -= 1
                active[slot[member]] = active[active_count]
                slot[active[active_count]] = slot[member]
        position = event >> POSITION_SHIFT
        if changed and (
            index + 1 == events.size or events[index + 1] >> POSITION_SHIFT != position
        ):
            bounds[segment_count], offsets[segment_count] = position, member_count
            if members.size:
                for offset in range(active_count):
                    members[member_count + offset] = active[offset]
            member_count += active_count
            segment_count += 1
            changed = False
    bounds[segment_count], offsets[segment_count] = 1 << 62, member_count
    return segment_count + 1
