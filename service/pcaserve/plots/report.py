"""One HTML file with everything in it, to be read and forwarded."""

from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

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


def report(subject: Subject, policy: str) -> bytes:
    """The content security `policy` is written in, since a forwarded file has no headers."""
    model, has_rows = subject.model, subject.rows is not None
    before = [findings.how_read(subject)] if has_rows else []
    before += [findings.importance(subject), findings.leading_columns(subject)]
    after = [findings.redundant_pairs(subject)] if has_rows else []
    if has_rows and subject.is_pca:
        after.append(findings.unusual_rows(subject))
    warnings = [*(subject.rows.all_warnings() if subject.rows else ()), *model.notices()]
    page = _TEMPLATE.render(
        policy=policy,
        model=model.heading(),
        title=model.method.title,
        share=percent(subject.projection.cumulative_variance_ratio[-1]),
        variance_name=subject.variance_name,
        steps=", ".join(model.options.prepare),
        centred=model.options.center,
        scaling=SCALINGS[model.options.applied_scaling],
        warnings=[warning["message"] for warning in warnings],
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
