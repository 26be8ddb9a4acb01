"""One kernel's machine code: taken from the store, or ordered from a compiler and collected later."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from localicl.caching import cached_property
from localicl.errors import on_command_line
from localicl.runtime.jit import store
from localicl.runtime.jit.fingerprint import Helpers, function_count, source_digest, target_digest
from localicl.runtime.jit.native import Code, Kinds, Linked, link
from localicl.runtime.limits import checkpoint, clear_progress
from localicl.runtime.threads import WAIT_SECONDS

if TYPE_CHECKING:
    from localicl.runtime.jit.builds import Build

#: A job that is still interpreting this long after it ordered code is told why it is slow.
NOTICEABLE_SECONDS = 2.0
#: About what a compiler takes to start, and then for each function.
START_SECONDS, FUNCTION_SECONDS = 0.4, 0.1

#: The code that has been ordered and not yet collected.
_orders: dict[tuple[Supply, Kinds], Build] = {}
#: The call that got to say each message, as several threads may try at once.
_announcers: dict[str, object] = {}
#: Held around all use of LLVM, and across a fork, so that no child starts with LLVM in mid-call.
_lock = threading.Lock()


class Supply:
    def __init__(self, function: Callable[..., Any], helpers: Helpers, codes: dict[Kinds, Linked]) -> None:
        """It puts the code that it obtains in `codes`."""
        self._function = function
        self._helpers = helpers
        self._codes = codes
        self._sought: set[Kinds] = set()
        #: Why the kernel has no code, if that has been tried. It is not tried again.
        self.failure = ""

    def key(self, kinds: Kinds) -> str:
        """What the store calls the code for such arguments."""
        return f"{self._source}-{target_digest(kinds)}"

    @cached_property
    def _source(self) -> str:
        return source_digest(self._function, self._helpers)

    @cached_property
    def compile_seconds(self) -> float:
        return START_SECONDS + FUNCTION_SECONDS * function_count(self._function, self._helpers)

    @cached_property
    def _was_stored(self) -> bool:
        with suppress(OSError):
            return store.holds(self._source)
        return False

    @property
    def is_ready(self) -> bool:
        """Whether some code for the kernel can be had without waiting."""
        has_come = any(own is self and build.done.is_set() for (own, _), build in _orders.copy().items())
        return not self.failure and (has_come or self._was_stored)

    def load(self, kinds: Kinds) -> None:
        """Looks in the store, once. Whatever is wrong with what is there, it can be made anew."""
        with _lock, suppress(Exception):
            if kinds in self._sought:
                return
            self._sought.add(kinds)
            if code := store.read(self.key(kinds)):
                try:
                    self._codes[kinds] = link(code)
                except RuntimeError:
                    store.discard(self.key(kinds))

    def order(self, kinds: Kinds, compilers: int) -> None:
        """Has the code made, unless it is there or on its way. So many compilers may run."""
        with _lock:
            if kinds in self._codes or (self, kinds) in _orders or self.failure:
                return
            from localicl.runtime.jit.builds import Request, start

            try:
                request = Request(self._function.__module__, self._function.__name__, kinds, self.key(kinds))
            except (ImportError, OSError) as error:
                self._fail(error)
            else:
                _orders[self, kinds] = start(request, compilers)

    def collect(self, kinds: Kinds, wait: bool = False, is_expected: bool = False) -> None:
        """Links the code that was ordered, if it has come. A delay that is not expected is announced."""
        build = _orders.get((self, kinds))
        if build is None:
            return
        if not build.done.is_set():
            if not is_expected and (wait or time.monotonic() > build.start + NOTICEABLE_SECONDS):
                ahead = "localicl backends --compile" if on_command_line.get() else "localicl.warm_up()"
                _announce(f"compiling the kernels that this job needs, once; `{ahead}` compiles all ahead")
            if not wait:
                return
            _wait_for(build)
        with _lock:
            if not _orders.pop((self, kinds), None):
                return
            if not isinstance(build.outcome, Code):
                self._fail(build.outcome)
                return
            try:
                self._codes[kinds] = link(build.outcome)
            except RuntimeError as error:
                self._fail(error)

    def _fail(self, reason: object) -> None:
        self.failure = f"the kernel {self._function.__name__} did not compile: {reason}"
        _announce(f"kernels that do not compile are interpreted, which is slow. {reason}")


def collect_all() -> bool:
    """Waits for all the code that was ordered, and says whether there was any."""
    orders = list(_orders.items())
    if orders:
        from localicl.runtime.jit.builds import dismiss_all

        dismiss_all()
    for done, ((supply, kinds), build) in enumerate(orders):
        _wait_for(build, done, len(orders))
        supply.collect(kinds)
    return bool(orders)


def _wait_for(build: Build, done: int = 0, total: int = 0) -> None:
    while not build.done.wait(WAIT_SECONDS):
        checkpoint("compiling kernels", done, total)


def _announce(message: str) -> None:
    """Says it once, on standard error unless logging is set up. A warning could be made an error."""
    if _announcers.setdefault(message, own := object()) is not own:
        return
    import logging

    clear_progress()
    logging.getLogger("localicl").warning("localicl: %s", message)


def _start_child() -> None:
    """The parent's compilers do not answer a forked copy of it."""
    _orders.clear()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_start_child)
