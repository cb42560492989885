"""An ordered map over worker processes."""

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import batched
from threading import Thread

_ITEMS_PER_TASK = 8
_THREAD_LIMITS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int
) -> Iterator[Result]:
    # Unlike multiprocessing, loky does not rerun a script that lacks a __main__ guard.
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),), env=_THREAD_LIMITS
    )
    # Not pool.map: it cancels futures on an interrupt, and loky's shutdown then deadlocks.
    pending: deque[Future] = deque()
    try:
        for batch in batched(items, _ITEMS_PER_TASK):
            pending.append(pool.submit(_map_batch, function, batch))
            if len(pending) > 2 * worker_count:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
    finally:
        pool.shutdown(kill_workers=True)


def _map_batch(function: Callable, batch: tuple) -> list:
    return list(map(function, batch))


def _initialize_worker(parent_id: int) -> None:
    """Leave interrupts to the parent, and exit if it is killed."""

    def wait_for_parent_exit() -> None:
        while os.getppid() == parent_id:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait_for_parent_exit, daemon=True).start()
