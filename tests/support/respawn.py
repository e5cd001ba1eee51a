"""`workup`, in a child process that SIGUSR1 kills with SIGKILL and SIGUSR2 starts afresh.

Importing is most of the cost of a start, so it is done once, here. The child does all the rest.
"""

import gc
import importlib
import os
import signal

from workup_cli import main

_PRELOADED = (
    *("workup_service.server", "workup_service.storage.databases.postgres", "alembic.command"),
    *("sqlalchemy.dialects.sqlite", "uvloop", "uvicorn.lifespan.on"),
)

if __name__ == "__main__":
    for name in _PRELOADED:
        importlib.import_module(name)
    # Otherwise each child's first collection would copy every page of the parent.
    gc.freeze()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGUSR2})
    while child := os.fork():
        signal.sigwait({signal.SIGUSR1})
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        signal.sigwait({signal.SIGUSR2})
    main()
