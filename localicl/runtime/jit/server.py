"""The main loop of a compiler's process."""

from __future__ import annotations

import gc
import os
import pickle
from contextlib import suppress
from importlib import import_module

from localicl.runtime import kernels, pipes
from localicl.runtime.jit import store
from localicl.runtime.jit.builds import Request
from localicl.runtime.jit.native import Code

#: Numba makes millions of small objects, which the usual rate of collection would visit over and over.
COLLECT_AFTER = 200_000


def serve() -> None:
    gc.set_threshold(COLLECT_AFTER)
    with pipes.server_streams() as (requests, replies):
        while message := pipes.receive(requests):
            outcome: Code | str
            try:
                outcome = _code(pickle.loads(message))
            except Exception as error:
                outcome = f"{type(error).__name__}: {error}"
            with suppress(OSError):  # The caller has gone, and the code is for the next one.
                pipes.send(replies, pickle.dumps(outcome))
    os._exit(0)  # Tearing numba down would only take time.


def _code(request: Request) -> Code:
    kernel = getattr(import_module(request.module), request.name)
    if kernel.supply.key(request.kinds) != request.key:
        raise ImportError(f"{request.module} is no longer what the caller imported")
    with store.claimed(request.key):
        if code := store.read(request.key):
            return code
        from localicl.runtime.jit import compiler

        code = compiler.compiled(kernel.interpreted, request.kinds, kernels.helpers)
        store.write(request.key, code)
        return code
