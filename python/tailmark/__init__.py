"""Benchmark LLM servers from Python. Each function runs the `tailmark` binary, so Python is never part of the timing.

    result = tailmark.run(url="http://localhost:8000", concurrency=8)
    print(result)
    result.requests.ttft_ms.describe()

Keyword arguments are the command's flags, with underscores.
"""

from ._commands import *  # noqa: F403
from ._errors import GateFailed as GateFailed
from ._errors import Inconclusive as Inconclusive
from ._errors import Interrupted as Interrupted
from ._errors import NoMeasurement as NoMeasurement
from ._errors import TailmarkError as TailmarkError
from ._errors import UsageError as UsageError
from ._process import schema as schema
from ._result import Result as Result
from ._serve import sim_serve as sim_serve
from ._tables import Tables as Tables
from ._tables import load as load
