"""One HTML file with everything in it, to be read and forwarded."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from pcaserve.models.notices import notices
from pcaserve.plots import findings
from pcaserve.plots.kinds import KINDS
from pcaserve.plots.subject import Subject, percent

SCALINGS = {
    "standard": "divided by their standard deviations",
    "none": "left in their own units",
    "minmax": "divided by their ranges",
    "pareto": "divided by the roots of their standard deviations",
}

_TEMPLATE = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True).from_string(
    (files("pcaserve.plots") / "report.html").read_text("utf-8")
)


def report(subject: Subject, warnings: Sequence[str], policy: str) -> bytes:
    """The content security `policy` is written in, since a forwarded file has no headers."""
    model, has_rows = subject.model, subject.rows is not None
    before = [findings.how_read(subject)] if has_rows else []
    before += [findings.importance(subject), findings.leading_columns(subject)]
    if model.rotated_loadings is not None:
        before.append(findings.rotated_columns(subject, model.rotated_loadings))
    after = [findings.redundant_pairs(subject)] if has_rows else []
    if has_rows and subject.is_pca:
        after.append(findings.unusual_rows(subject))
    page = _TEMPLATE.render(
        policy=policy,
        model=model.heading(),
        title="Principal component analysis" if subject.is_pca else "Linear discriminant analysis",
        share=percent(model.fitted.cumulative_variance_ratio[-1]),
        variance_name=subject.variance_name,
        centred=model.options.center,
        scaling=SCALINGS[model.options.applied_scaling],
        warnings=[*warnings, *(message for _, message in notices(model))],
        has_rows=has_rows,
        before=before,
        # As images, the plots can't clash over ids or styles.
        plots=[
            (kind, b64encode(kind.render(subject, "svg")).decode())
            for kind in KINDS.values()
            if not kind.obstacle(subject)
        ],
        after=after,
    )
    return page.encode(errors="replace")
