"""`workup`, in a child process that SIGUSR1 kills with SIGKILL and SIGUSR2 starts afresh.

Importing is most of the cost of a start, so it is done once, here. The child does all the rest.
"""

import importlib
import os
import signal

from workup_cli import main

if __name__ == "__main__":
    for name in ("workup_service.server", "alembic.command", "psycopg"):
        importlib.import_module(name)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGUSR2})
    while child := os.fork():
        signal.sigwait({signal.SIGUSR1})
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        signal.sigwait({signal.SIGUSR2})
    main()
