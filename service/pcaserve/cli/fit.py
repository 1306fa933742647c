"""Fit a model to files of any size, without a server."""

import sys
import time
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

from pcaserve.cli.flags import add_flags
from pcaserve.fields import Notice
from pcaserve.jobs import clusters
from pcaserve.jobs.files import File, find, named
from pcaserve.jobs.plan import fit_files
from pcaserve.models.ids import new_id
from pcaserve.models.library import load
from pcaserve.models.model import Model
from pcaserve.models.model_options import FileFitOptions
from pcaserve.tables.limits import Limits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or s3:// URLs")
    parser.add_argument("-o", "--output", help="the model file (default: a new ID.npy here)")
    parser.add_argument("--dask", help="a Dask scheduler, such as tcp://host:8786")
    add_flags(parser, FileFitOptions)


def run(flags: dict[str, Any]) -> None:
    from tqdm import tqdm

    given = [(name, flags[name]) for name in FileFitOptions.model_fields if flags[name] is not None]
    options = FileFitOptions.from_text(given)
    options.check_for_parts("a fit over files")
    files = list({file.location: file for name in flags["files"] for file in _named(name)}.values())
    if flags["output"]:
        _check_output(Path(flags["output"]), files)

    reference = load(options.align_to) if options.align_to else None
    size = sum(file.size for file in files)
    with tqdm(total=size, unit="B", unit_scale=True, disable=None) as bar:

        def watch(done: float) -> None:
            bar.update(int(done * size) - bar.n)

        with clusters.connect(flags["dask"], _warn) as cluster:
            model = fit_files(files, options, Limits(), cluster, watch, reference)
        bar.update(size - bar.n)
    model = model.named(new_id(), time.time(), ttl=None)
    output = Path(flags["output"] or f"{model.id}.npy")
    model.save(output)
    print(_summary(model), f"\nWrote {output}", sep="\n")
    _warn(model.training["warnings"])


def _warn(warnings: list[Notice]) -> None:
    for warning in warnings:
        print(warning["message"], file=sys.stderr)


def _named(name: str) -> list[File]:
    if name.startswith("s3://"):
        bucket, _, source = name.removeprefix("s3://").partition("/")
        return find(f"s3://{bucket}", source)
    if not Path(name).is_dir():
        return [named(name)]
    # The folder's own name may be a partition, such as site=a.
    return [replace(file, name=Path(name, file.name).as_posix()) for file in find(name, "")]


def _check_output(output: Path, files: list[File]) -> None:
    """Before the work, which may take hours."""
    if str(output.resolve()) in {file.location for file in files}:
        sys.exit(f"pcaserve: {output} is one of the files to read. Choose another --output.")
    if not output.resolve().parent.is_dir() or output.is_dir():
        sys.exit(f"pcaserve: {output} can't be written as a file.")


def _summary(model: Model) -> str:
    fitted, report = model.projection, model.training["input"]
    lines = [
        f"{report['rows_read']:,} rows read, {report['rows_dropped']:,} dropped;"
        f" {fitted.n_features:,} columns analysed."
    ]
    for column in report["columns_set_aside"][:20]:
        lines.append(
            f"Set aside: {column['column_name'] or column['column']!r} ({column['reason']})"
        )
    lines.append(f"\n{'':8}{'variance':>14}{'share':>10}{'cumulative':>12}")
    table = zip(
        model.score_names(),
        fitted.explained_variance,
        fitted.explained_variance_ratio,
        fitted.cumulative_variance_ratio,
        strict=True,
    )
    lines += [
        f"{name:8}{value:14.6g}{share:10.2%}{total:12.2%}" for name, value, share, total in table
    ]
    return "\n".join(lines)
