"""Ends a run on Ctrl-C, `kill` or a closed terminal, but never in the middle of a write."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Interrupts:
    """Inside `with`, these signals raise KeyboardInterrupt, once. Later ones are ignored while the files finish."""

    def __init__(self) -> None:
        self._is_held = self._is_asked = False

    def __enter__(self) -> "Interrupts":
        wanted = [each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN]  # nohup ignores SIGHUP
        self._handlers = {each: signal.signal(each, self._handle) for each in wanted}
        return self

    def __exit__(self, *_: object) -> None:
        for each, handler in self._handlers.items():
            signal.signal(each, handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Put off an interrupt until the block has ended."""
        was_asked, self._is_held = self._is_asked, True
        try:
            yield
        finally:
            self._is_held = False
        if self._is_asked and not was_asked:
            raise KeyboardInterrupt

    def _handle(self, *_: object) -> None:
        is_first, self._is_asked = not self._is_asked, True
        if is_first and not self._is_held:
            raise KeyboardInterrupt
