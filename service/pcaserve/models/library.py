"""What `import pcaserve` offers: the service's fit and model file, without a server."""

import os
from pathlib import Path
from typing import Any

from pcaserve.models import fitting
from pcaserve.models.importing import open_foreign
from pcaserve.models.model import Model, Rows, issue
from pcaserve.models.model_options import FitOptions
from pcaserve.tables import objects

__all__ = ["Model", "fit", "load"]


def fit(
    rows: Rows,
    *,
    labels: Rows = None,
    align_to: Model | str | os.PathLike[str] | None = None,
    **options: Any,
) -> Model:
    """Fit a model, with the options of `POST /v1/models`.

    `rows` is an array, a list of rows, a pandas or Arrow table, or the path of a file.
    So is `labels`, a sample sheet. `align_to` is a model or its file.
    """
    reference = align_to if align_to is None or isinstance(align_to, Model) else load(align_to)
    options |= {"align_to": reference and str(reference.id)}
    table, given = objects.read(rows, FitOptions.of(options), labels=labels)
    selection = fitting.select(table, given)
    model = fitting.fit_rows(selection, given, reference)
    model.training.update(selection.remarks())  # type: ignore[typeddict-item]
    issue(selection.all_warnings())
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Open a file from `Model.save`, from a server's export or from `pcaserve fit`."""
    return open_foreign(Path(path).read_bytes())
