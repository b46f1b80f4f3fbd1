"""The simulator as a server, for the length of a `with` block."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ._errors import error_for
from ._process import StrPath, started
from ._progress import Progress

_POLL_SECONDS = 0.01


@contextmanager
def sim_serve(
    *, sim: StrPath | None = None, set: Mapping[str, object] | None = None, host: str | None = None, port: int = 0
) -> Iterator[str]:
    """Serve the simulator as a streaming OpenAI-style API, and yield its URL.

    Args:
        sim: The preset `default`, or a profile's file
        set: Settings of the simulator, as in {"max_num_seqs": 32}
        host: The address to listen on [default: 127.0.0.1]
        port: The port to listen on; 0 takes any free one
    """
    settings = {"sim": sim, "set": set, "host": host, "port": port}
    with started("sim.serve", settings, Progress(), ["--no-config"]) as process:
        # Its first line ends in the URL.
        while b"\n" not in (said := process.output.read_bytes()):
            if process.popen.poll() is not None:
                response = process.wait()
                raise error_for(response.exit_code, response.reason or "")
            time.sleep(_POLL_SECONDS)
        yield said.decode().splitlines()[0].split()[-1]
