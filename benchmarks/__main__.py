"""Time pcaserve beside its peers, and print a Markdown table."""

import argparse

from benchmarks import core, endpoints, engine, growth, inputs, large, serving
from benchmarks.measure import HEADER
from benchmarks.servers import Arena

SUITES = {
    suite.__name__: suite
    for suite in (
        core.transforms,
        core.fits,
        engine.engine,
        engine.sparse,
        engine.robust,
        engine.knn,
        engine.recall,
        endpoints.steps,
        endpoints.applying,
        endpoints.analyses,
        endpoints.updates,
        endpoints.inference,
        inputs.formats,
        inputs.spreadsheets,
        inputs.replies,
        inputs.json_forms,
        inputs.shapes,
        serving.settings,
        serving.delays,
        serving.starts,
        growth.growth,
        large.streams,
        large.files,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
parser.add_argument("--peers", default="tuned,usual,mlserver")
arguments = parser.parse_args()

print(HEADER)
with Arena(arguments.peers.split(",")) as arena:
    for name in arguments.suites or SUITES:
        for row in SUITES[name](arena):
            print(row, flush=True)
