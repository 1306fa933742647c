"""One HTML file with everything in it, to be read and forwarded."""

from base64 import b64encode
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from pcaserve.plots import canvas, findings
from pcaserve.plots.kinds import KINDS
from pcaserve.plots.subject import Subject

_TEMPLATE = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True).from_string(
    (files("pcaserve.plots") / "report.html").read_text("utf-8")
)


def report(subject: Subject, policy: str) -> bytes:
    """The content security `policy` is written in, since a forwarded file has no headers."""
    model, has_rows = subject.model, subject.rows is not None
    before = [findings.how_read(subject)] if has_rows else []
    before += findings.of_model(subject)
    warnings = list(model.notices())
    if has_rows:
        warnings = [*subject.posted.all_warnings(), *warnings]
    page = _TEMPLATE.render(
        policy=policy,
        model=model.heading(),
        title=model.method.title,
        summary=findings.summary(subject),
        warnings=[warning["message"] for warning in warnings],
        has_rows=has_rows,
        before=before,
        # As images, the plots can't clash over ids or styles.
        plots=[
            (kind, b64encode(canvas.render(kind.figure(subject), "svg")).decode())
            for kind in KINDS.values()
            if not kind.obstacle(subject)
        ],
        after=findings.of_rows(subject),
    )
    return page.encode(errors="replace")
