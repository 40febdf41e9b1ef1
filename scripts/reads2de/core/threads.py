"""Run functions that release the GIL on a fixed number of threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice


def map_in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Map lazily and in order on `threads` threads, the calling thread included."""
    if threads <= 1:
        yield from map(function, items)
        return
    remaining = iter(items)
    jobs: deque[tuple[Item, Future[Result]]] = deque()
    with ThreadPoolExecutor(threads - 1) as pool:
        while True:
            for item in islice(remaining, 3 * threads - len(jobs)):
                jobs.append((item, pool.submit(function, item)))
            if not jobs:
                return
            # While the next result is pending, run queued jobs on this thread.
            for index in range(len(jobs)):
                if jobs[0][1].done():
                    break
                item, future = jobs[index]
                if future.cancel():
                    jobs[index] = (item, Future())
                    jobs[index][1].set_result(function(item))
            yield jobs.popleft()[1].result()
