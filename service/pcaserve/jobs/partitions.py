"""Hive partitions: a folder named site=a gives the rows below it the label `site`.

A model holds no labels, so only the keys matter, and no column is added to the rows.
"""

from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import unquote

from pcaserve.errors import quoted
from pcaserve.fields import Notice
from pcaserve.jobs.files import File
from pcaserve.models.model_options import FileFitOptions
from pcaserve.tables.report import Input, SetAside
from pcaserve.tables.table import Labels, Table


class Partitions:
    def __init__(self, files: Iterable[File], options: FileFitOptions) -> None:
        folders = (folder for file in files for folder in file.name.split("/")[:-1])
        keys = (unquote(folder.partition("=")[0]) for folder in folders if "=" in folder)
        wanted_as_numbers = [*(options.features or ()), options.weights]
        self._keys = [key for key in dict.fromkeys(keys) if key and key not in wanted_as_numbers]
        self._options = options

    def other_options(self) -> FileFitOptions:
        """The options without the keys, so that no file and no later rows need such a column."""
        options = self._options
        exclude = [column for column in options.exclude if column not in self._keys]
        label = None if options.label in self._keys else options.label
        return options.model_copy(update={"exclude": exclude, "label": label})

    def labelled(self, table: Table) -> Table:
        """A file may have a key as a column too, which is then a label whatever it holds."""
        if not (self._keys and table.names):
            return table
        labels, warnings = dict(table.labels), list(table.warnings)
        for key in self._keys:
            if key in table.names:
                position = table.names.index(key)
                if position not in labels and not self._is_left_out(key):
                    warnings.append(_numbers_set_aside(key))
                labels[position] = Labels(table.cells(position))
        return replace(table, labels=labels, warnings=warnings)

    def reported(self, report: Input, width: int) -> Input:
        """With each key set aside as a label. Those that the files lack follow their `width`."""
        set_aside = [column.copy() for column in report["columns_set_aside"]]
        for column in set_aside:
            if column["column_name"] in self._keys:
                column["reason"] = "label"
        present = {column["column_name"] for column in set_aside}
        absent = [key for key in self._keys if key not in present]
        for position, key in enumerate(absent, start=width):
            set_aside.append(SetAside(column=position, column_name=key, reason="label"))
        return {**report, "columns_set_aside": set_aside}

    def _is_left_out(self, key: str) -> bool:
        options = self._options
        return options.features is not None or key in (options.label, *options.exclude)


def _numbers_set_aside(key: str) -> Notice:
    return Notice(
        code="column_set_aside",
        message=f"The column {quoted(key)} names the files' folders, so it is a label."
        " To analyse it, name it in features.",
    )
