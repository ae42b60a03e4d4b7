"""Runs a writer's work beside the detector."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_WAITING_PER_THREAD = 4


class Background:
    """Only a few jobs wait at a time, so memory stays flat. A job's error is raised by a later call."""

    def __init__(self, threads: int = 1) -> None:
        self._pool, self._jobs, self._most = (
            ThreadPoolExecutor(threads),
            deque[Future[Any]](),
            threads * _WAITING_PER_THREAD,
        )

    def run(self, job: Callable[..., Any], *arguments: Any) -> None:
        self._jobs.append(self._pool.submit(job, *arguments))
        while self._jobs and (len(self._jobs) > self._most or self._jobs[0].done()):
            self._jobs.popleft().result()

    def close(self) -> None:
        self._pool.shutdown()
        while self._jobs:
            self._jobs.popleft().result()
