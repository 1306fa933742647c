"""The application, which also says what memory was reserved and really used since `/tare`.

Run it with MALLOC_MMAP_THRESHOLD_ set, so that what one request frees isn't there for the next.
"""

import ctypes
import gc
import re
from pathlib import Path

from pcaserve.api import create_app
from pcaserve.tables.memory import buffers


def _status(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def weighed():
    app = create_app()
    memory, granted, last = app.services.scheduler.memory, [], {}
    grant = memory.grant
    memory.grant = lambda holder, size: granted.append(size) or grant(holder, size)
    buffers.most_bytes = 0

    @app.get("/weights")
    def weights():
        return {"reserved": max(granted, default=0), "peak": _status("VmHWM") - last["before"]}

    @app.get("/tare")
    def tare():
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        granted.clear()
        last["before"] = _status("VmRSS")

    return app
