"""A fitted model, and all that can be done with it to new rows."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import warn

import numpy as np

from pcaserve.engine import monitor, textbook
from pcaserve.engine.arrays import Floats, dense
from pcaserve.engine.causes import Index
from pcaserve.engine.expectation import expected
from pcaserve.engine.lda import Lda
from pcaserve.engine.pca import Pca
from pcaserve.engine.projection import Projection
from pcaserve.engine.summary import Summary
from pcaserve.errors import InvalidError, PcaserveWarning, quoted
from pcaserve.fields import Notice
from pcaserve.models import alarms, evaluation
from pcaserve.models.descriptions import (
    Diagnosis,
    ModelDescription,
    ModelSummary,
    Prediction,
    Reconstruction,
    Restored,
    Training,
    describe_scaler,
)
from pcaserve.models.ids import timestamp
from pcaserve.models.methods.base import Method
from pcaserve.models.model_options import ModelOptions
from pcaserve.models.preparation import Preparation
from pcaserve.models.rows import (
    Blank,
    DiagnoseOptions,
    MatchOptions,
    TransformOptions,
    matched,
    scores_in,
)
from pcaserve.models.series import Series, too_short
from pcaserve.tables import objects
from pcaserve.tables.columns import Columns
from pcaserve.tables.read_options import ReadOptions
from pcaserve.tables.selection import Selection
from pcaserve.tables.table import Table

Rows = Any  # an array, a list of rows, a pandas or Arrow table, or the path of a file


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A row's columns go through the `preparation`, and the `method` turns them into scores.

    The fields of a fit's reply, such as `components`, are attributes too.
    """

    preparation: Preparation
    method: Method
    options: ModelOptions
    summary: Summary | None = None  # of the rows, if the model is updatable
    training: Training = field(default_factory=Training)
    id: str | None = None  # until it is stored
    created_at: str = field(default_factory=timestamp)
    expires_at: str | None = None
    unknown: tuple[str, ...] = ()  # the fields that are null, and have stand-ins within

    # For a caller in Python. Each takes the options of the call of its name, and reads the rows.

    def transform(self, rows: Rows, **options: Any) -> Floats:
        """The rows' scores."""
        table, given = self._read(rows, TransformOptions, options)
        return self.scores_of(self.match(table, given), given.n_components)

    def inverse_transform(self, scores: Rows, **options: Any) -> Floats:
        """Rows in the original units. The leading scores alone will do."""
        table, given = objects.read(scores, ReadOptions.of(options))
        return self.rows_of(self.match_scores(table, given))["data"]

    def reconstruct(self, rows: Rows, **options: Any) -> Floats:
        """The rows with only their leading components."""
        table, given = self._read(rows, TransformOptions, options)
        return self.reconstruction(self.match(table, given), given.n_components)["data"]

    def predict(self, rows: Rows, **options: Any) -> np.ndarray:
        """Each row's likeliest class, under LDA."""
        table, given = self._read(rows, MatchOptions, options)
        return np.array(self.prediction(self.match(table, given))["labels"], object)

    def predict_proba(self, rows: Rows, **options: Any) -> Floats:
        """Each row's probability of each of `classes`."""
        table, given = self._read(rows, MatchOptions, options)
        return self.prediction(self.match(table, given))["probabilities"]

    def diagnose(self, rows: Rows, **options: Any) -> Diagnosis:
        """How unusual each row is: the fields of that call's reply."""
        table, given = self._read(rows, DiagnoseOptions, options)
        selection = self.match(table, given, blank="refuse")
        diagnosis = self.diagnosis(selection, given)
        issue(selection.all_warnings())
        if not selection.is_plain:
            diagnosis.update(selection.remarks())  # type: ignore[typeddict-item]
        return diagnosis

    def evaluate(self, rows: Rows, **options: Any) -> evaluation.Evaluation:
        """The recall of nearest neighbours for each of `dimensions`: that call's reply."""
        table, given = self._read(rows, evaluation.EvaluateOptions, options)
        selection = self.match(table, given)
        result = evaluation.evaluate(self, selection, given)
        issue(selection.all_warnings())
        return result

    def to_onnx(self, n_components: int | None = None) -> bytes:
        """An .onnx file's bytes: a graph from `data`, the analysed columns, to `scores`."""
        from pcaserve.models import onnx_export  # slow to import

        self._need_mean()
        count = TransformOptions.of({"n_components": n_components}).n_components
        return onnx_export.encode(self.preparation, self.projection, count)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the export file, which `pcaserve.load` and a server's import both take."""
        from pcaserve.models import model_file  # which imports this

        Path(path).write_bytes(model_file.encode(self))

    def _read[Reading: ReadOptions](
        self, rows: Rows, kind: type[Reading], given: Any
    ) -> tuple[Table, Reading]:
        return objects.read(rows, kind.of(given), self.columns)

    if not TYPE_CHECKING:  # or mypy would let any misspelt attribute pass

        def __getattr__(self, name: str) -> Any:
            if name in _FIELDS:
                fields = self.describe() | self.training
                if name in fields:
                    return fields[name]
            raise AttributeError(f"This model has no {name!r}.")

        def __dir__(self) -> list[str]:
            return [*super().__dir__(), *self.describe(), *self.training]

    def __repr__(self) -> str:
        found = self.projection
        return f"<Model: {self.options.method}, {found.n_features} → {found.n_components} columns>"

    # On rows that have been read. Routes state their cost between `match` and the rest.

    def match(self, table: Table, options: MatchOptions, blank: Blank = "fill") -> Selection:
        self._need_mean()
        if table.is_sparse and not self.preparation.keeps_zeros:
            table = table.as_dense()
        return matched(table, self.columns, options, blank, can_fill=self._can_fill)

    def match_scores(self, table: Table, options: ReadOptions) -> Selection:
        self._need_mean()
        return scores_in(table, self.score_names(), options)

    def prepared(self, rows: Selection) -> Floats:
        """For work whose answer is as large as the dense table anyway."""
        return dense(self.features_of(rows))

    def features_of(self, rows: Selection) -> Floats:
        """As the method takes them. Those that give no result are dropped from `rows`."""
        values, preparation = rows.values, self.preparation
        if rows.must_fill and self.method.pca and not self._can_fill:
            mixing = next(step.text for step in preparation.steps if step.mixes_columns)
            rows.refuse_gaps(
                f"The step {mixing} needs the whole row. Fill it in, or drop it.", "drop"
            )
        if not preparation.is_idle:
            values = Series().features(rows, preparation)
            if not len(values):
                raise too_short(preparation)
        return expected(self.pca("missing=model"), values) if rows.must_fill else values

    def scores_of(self, rows: Selection, n_components: int | None = None) -> Floats:
        return self.method.projection.transform(self.features_of(rows), n_components)

    def rows_of(self, scores: Selection) -> Restored:
        features = self.pca("inverse-transform").inverse_transform(scores.values)
        return self._restored(features, scores)

    def reconstruction(self, rows: Selection, n_components: int | None) -> Reconstruction:
        pca, preparation = self.pca("reconstruct"), self.preparation
        prepared = self.prepared(rows)
        restored = self._restored(pca.reconstruct(prepared, n_components), rows)
        is_as_posted = preparation.irreversible.is_idle and not rows.must_fill
        original = dense(rows.values) if is_as_posted else preparation.undo(prepared)
        return {**restored, "rmse": textbook.rmse(original, restored["data"])}

    def _restored(self, features: Floats, rows: Selection) -> Restored:
        remaining = self.preparation.irreversible
        restored = Restored(data=self.preparation.undo(features), features=remaining.names)
        if self.preparation.steps:
            restored["remaining_steps"] = [step.text for step in remaining.steps]
        if remaining.steps:
            message = f"The rows are as they were after {', '.join(restored['remaining_steps'])}."
            rows.warnings.append(Notice(code="steps_remain", message=message))
        return restored

    @cached_property
    def _can_fill(self) -> bool:
        is_mixed = any(step.mixes_columns for step in self.preparation.steps)
        return self.method.pca is not None and not is_mixed

    def _need_mean(self) -> None:
        if self.options.matrix:
            raise InvalidError(
                "no_mean",
                f"This model came from a {self.options.matrix} matrix, so it has no mean and can't"
                " take or give rows. Fit one on the rows.",
            )

    def prediction(self, rows: Selection) -> Prediction:
        classifier = self.classifier("predict")
        probabilities = classifier.probabilities(self.features_of(rows))
        labels = [classifier.classes[at] for at in probabilities.argmax(axis=1).tolist()]
        return {"labels": labels, "classes": classifier.classes, "probabilities": probabilities}

    def diagnosis(self, rows: Selection, options: DiagnoseOptions) -> Diagnosis:
        pca, limits = self.pca("diagnose"), self.method.limits
        posted = replace(rows) if options.run or "causes" in options.include else None
        prepared = self.prepared(rows) if posted or options.include else self.features_of(rows)
        if rows.must_fill:
            rows.warnings += rows.unseen()
        t2, spe = monitor.statistics(pca, prepared)
        diagnosis: Diagnosis = {
            "t2": t2,
            "spe": spe,
            "limits": limits,
            "t2_alarm": None if limits is None else t2 > limits.t2,
            "spe_alarm": None if limits is None else spe > limits.spe,
        }
        if "contributions" in options.include:
            in_t2, in_spe = monitor.contributions(pca, prepared)
            diagnosis["t2_contributions"] = in_t2
            diagnosis["spe_contributions"] = in_spe
            diagnosis["features"] = self.preparation.names
        if posted:
            explainer = alarms.Explainer(self._index, self.preparation, posted, rows, prepared)
            rows.warnings += explainer.notices()
            is_over = np.logical_or(diagnosis["t2_alarm"], diagnosis["spe_alarm"])
            if "causes" in options.include:
                diagnosis["causes"] = explainer.by_row(is_over)
            if options.run:
                diagnosis["alarm"], starts, ends = alarms.lasting(
                    is_over, rows.row_numbers, options.run
                )
                diagnosis["episodes"] = explainer.episodes(starts, ends, options.run)
        return diagnosis

    @cached_property
    def _index(self) -> Index:
        if (limits := self.method.limits) is None:
            raise InvalidError(
                "no_limits",
                "causes and run need a model with limits. Fit with alpha, or calibrate.",
            )
        return Index(self.pca("diagnose"), limits, self.preparation.origins)

    # The model itself.

    @property
    def columns(self) -> Columns:
        return self.preparation.columns

    @property
    def projection(self) -> Projection:
        return self.method.projection

    def pca(self, action: str) -> Pca:
        if (pca := self.method.pca) is None:
            raise self._wrong_method(f"{action} needs a PCA model")
        return pca

    def classifier(self, action: str) -> Lda:
        if (classifier := self.method.classifier) is None:
            raise self._wrong_method(f"{action} needs a model fitted with method=lda")
        return classifier

    def _wrong_method(self, need: str) -> InvalidError:
        return InvalidError("wrong_method", f"{need}, and this has method={self.options.method}.")

    def score_names(self, count: int | None = None) -> list[str]:
        count = count or self.projection.n_components
        prefix = "RC" if self.method.is_rotated else self.method.score_prefix
        return [f"{prefix}{at + 1}" for at in range(count)]

    def named(self, id: str, created: float, ttl: float | None) -> Model:
        """As it is stored. Times are in seconds."""
        expires_at = None if ttl is None else timestamp(created + ttl)
        return replace(self, id=id, created_at=timestamp(created), expires_at=expires_at)

    def heading(self) -> ModelSummary:
        """What a listing shows."""
        projection = self.projection
        count = projection.n_samples
        return {
            "id": self.id,
            "method": self.options.method,
            "created_at": self.created_at,
            "expires_at": self.expires_at,
            "n_samples": int(count) if count.is_integer() else count,
            "n_features": projection.n_features,
            "n_components": projection.n_components,
        }

    def describe(self) -> ModelDescription:
        projection = self.method.shown
        description: ModelDescription = {
            **self.heading(),
            "options": self.options.applied(),
            "solver": projection.solver,
            **describe_scaler(projection.scaler, self.preparation.names),
            "components": projection.components,
            "explained_variance": projection.explained_variance,
            "explained_variance_ratio": projection.explained_variance_ratio,
            "cumulative_variance_ratio": projection.cumulative_variance_ratio,
            "singular_values": projection.singular_values,
            **self.method.describe(self.options),
        }
        if self.unknown:
            description.update(dict.fromkeys(self.unknown))  # type: ignore[typeddict-item]
        return description

    def notices(self) -> Iterator[Notice]:
        """What its maker should be told."""
        constant = self.projection.scaler.constant
        if constant.size:
            names = ", ".join(quoted(self.preparation.labels[at]) for at in constant[:5])
            more = f" and {constant.size - 5} more" if constant.size > 5 else ""
            message = f"Constant columns have no part in the model: {names}{more}."
            yield Notice(code="constant_features", message=message)
        yield from self.method.warnings(self.preparation, self.options)


_FIELDS = {*ModelDescription.__annotations__, *Training.__annotations__}


def issue(notices: Iterable[Notice]) -> None:
    """As Python's warnings, at the line of whoever called this one's caller."""
    for notice in notices:
        warn(notice["message"], PcaserveWarning, stacklevel=3)
