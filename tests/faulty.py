"""Backends that misbehave, in a module of their own so that workers can import them."""

import os
import signal
import time
from dataclasses import dataclass

from localicl.engine.protocol import Counter


@dataclass(frozen=True)
class Faulty(Counter):
    name = "faulty"
    fault: str = ""
    #: Where it writes its process number before it misbehaves.
    witness: str = os.devnull

    def count(self, cnf, seed):
        with open(self.witness, "w") as file:
            file.write(f"{os.getpid()}\n")
        os.write(1, b"chatter\n")
        os.write(2, b"last words\n")
        if self.fault in ("SIGSEGV", "SIGKILL"):
            os.kill(os.getpid(), getattr(signal, self.fault))
        if self.fault == "exit":
            os._exit(255)
        hoard = b"x" * (300 << 20) if self.fault == "hoard" else b""
        if hoard or self.fault == "hang":
            time.sleep(100)
        return {"float": 1.5, "": 7}[self.fault]
