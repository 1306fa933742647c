"""What a fit says of the rows that it learned from."""

from pcaserve.engine import interpretation, textbook
from pcaserve.engine.arrays import Floats, Positions, is_sparse
from pcaserve.engine.sample import Sample
from pcaserve.engine.screening import Screening, dominant_row
from pcaserve.fields import Notice
from pcaserve.models import supplementary
from pcaserve.models.descriptions import Training
from pcaserve.models.methods.pca import PcaMethod
from pcaserve.models.model import Model
from pcaserve.models.model_options import FitOptions
from pcaserve.tables.selection import Selection

MOST_LISTED = 10


def by_row(
    model: Model, rows: Selection, sample: Sample, screening: Screening | None, options: FitOptions
) -> Training:
    fields = Training()
    if options.scores or options.supplementary:
        scores = model.projection.transform(sample.values)
        if options.scores:
            fields["scores"] = scores
        if options.supplementary:
            fields["supplementary"] = supplementary.relations(rows, scores, options)
    if screening:
        fields["outlying_rows"] = rows.row_numbers[screening.outlying]
    if not isinstance(method := model.method, PcaMethod):
        return fields
    if screening is None:
        rows.warnings += _dominant(method, rows, sample, fields.get("scores"))
    elif options.applied_outliers:
        rows.warnings += _left_out(fields["outlying_rows"])
    if options.scores and "contributions" in options.include:
        fields["row_contributions"] = interpretation.row_contributions(method.shown, sample)
    if options.scores and "cos2" in options.include:
        fields["row_cos2"] = interpretation.row_cos2(method.shown, sample.values)
    if "steps" in options.include:
        fitted = sample.take(screening.fitted) if screening else sample
        fields["steps"] = textbook.explain(fitted, options, method.shown, sample.values)
    return fields


def _dominant(
    method: PcaMethod, rows: Selection, sample: Sample, scores: Floats | None
) -> list[Notice]:
    # A rare level or a light row may well make one. Sparse rows aren't worth another pass.
    if sample.indicators or sample.weights is not None or is_sparse(sample.values):
        return []
    if (row := dominant_row(method.projection, sample.values, scores)) is None:
        return []
    message = (
        f"Row {rows.row_numbers[row]} makes a component nearly alone. If it is a slip, leave it"
        " out, or use method=robust."
    )
    return [Notice(code="dominant_row", message=message)]


def _left_out(gross: Positions) -> list[Notice]:
    if not len(gross):
        return []
    listed = ", ".join(map(str, gross[:MOST_LISTED]))
    more = f" and {len(gross) - MOST_LISTED:,} more" if len(gross) > MOST_LISTED else ""
    message = (
        f"Left out of the model and its limits, as grossly unlike the rest: row {listed}{more}."
        " outliers=keep keeps them."
    )
    return [Notice(code="outlying_rows", message=message)]
