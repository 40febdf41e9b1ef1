"""Queue prefetches and issue them together.

In a large index nearly every access misses the TLB. A prefetch then stalls until its page walk
ends, and only the walks of adjacent instructions overlap.
"""

from typing import Any

import numpy as np

from reads2de.core.arrays import IntArray
from reads2de.core.intrinsics import get_address, prefetch, prefetch_address
from reads2de.quantification.builtin.kernels.compiler import inline

_CAPACITY = 512  # a power of two; a full queue overwrites its oldest addresses
_MIN_QUEUED_INDEX_BYTES = 1 << 27  # below this, page walks cost less than the queue does


def allocate_prefetch_queue(index_bytes: int) -> IntArray:
    """Return the addresses and then their count; or an empty array, which prefetches at once."""
    return np.zeros(_CAPACITY + 1 if index_bytes >= _MIN_QUEUED_INDEX_BYTES else 0, np.int64)


@inline
def queue_prefetch(queue: Any, array: Any, index: int) -> None:
    if queue.size:
        count = queue[_CAPACITY]
        queue[count & _CAPACITY - 1] = get_address(array, index)
        queue[_CAPACITY] = count + 1
    else:
        prefetch(array, index)


@inline
def issue_prefetches(queue: Any) -> None:
    if queue.size:
        for index in range(min(queue[_CAPACITY], _CAPACITY)):
            prefetch_address(queue[index])
        queue[_CAPACITY] = 0
