"""Hides secrets in what a JVM writes to a log.

It is a process of its own, since the JVM may replace the Python that started it, or outlive it.
"""

import json
import signal
import subprocess
import sys
from typing import IO

from footfall.credentials import redact, remember, remembered


def redacting(log: IO[str]) -> IO[str]:
    """A pipe to `log`. The filter ends once every copy of the pipe is closed."""
    command = [sys.executable, "-P", "-X", "utf8", "-m", __name__]
    pipe = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True).stdin
    assert pipe
    print(json.dumps(remembered()), file=pipe, flush=True)
    return pipe


if __name__ == "__main__":
    # The JVM has more to say after Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    remember(json.loads(sys.stdin.readline()))
    for line in sys.stdin:
        print(redact(line), end="", flush=True)
