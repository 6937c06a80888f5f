"""Saves a run as it goes, since a driver or SIGKILL can end it without notice, and at its end."""

import json
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from clmatmul.cli.saving import output
from clmatmul.cli.saving.output import Destination, format_of, has_content
from clmatmul.cli.shell.console import show
from clmatmul.core.records import Row
from clmatmul.results import Formats, Results, Writer, to_csv, to_json
from clmatmul.results.files.folders import without_folders
from clmatmul.results.files.json_format import saved_fields
from clmatmul.store import files as storage

# A file waits this many times as long as its last save took, so a run of any length stays linear.
PAUSE_FACTOR = 10


class Recorder(AbstractContextManager["Recorder"]):
    """Of results whose rows are only added to. Leaving it saves and prints them, even on Ctrl-C."""

    def __init__(
        self, results: Results, destinations: Sequence[Destination], formats: Formats, shown: str
    ) -> None:
        self.results = results
        self.finished: set[int] = set()  # the devices that lack nothing
        self.is_saved = False
        self._destinations, self._formats, self._shown = destinations, formats, shown
        self._files = [_File(results, each, formats[format_of(each.path)]) for each in destinations]

    def checkpoint(self, at_once: bool = False) -> None:
        """Between timings, which the writing would disturb. The final save tells of any trouble."""
        for file in self._files:
            if at_once or time.monotonic() >= file.due:
                file.save()

    def __exit__(self, *_: object) -> None:
        results = without_folders(self.results.unfinished_but_for(self.finished))
        try:  # saving comes first, because printing can block on a pager
            self.is_saved = output.save(results, self._destinations, self._formats)
        finally:
            show(self._formats[self._shown](results))


class _File:
    def __init__(self, results: Results, destination: Destination, writer: Writer) -> None:
        self._results, self._destination, self._writer = results, destination, writer
        self.due = 0.0
        self._seen = 0  # of the results' rows
        self._rows: list[Row] = []
        self._lines: list[str] = []  # a row is turned into JSON or CSV only once

    def save(self) -> None:
        start = time.monotonic()
        new = replace(self._results, rows=self._results.rows[self._seen :])
        self._seen += len(new.rows)
        if has_content(new := new.of_devices(self._destination.devices)):
            text = self._text_with(without_folders(new.unfinished_but_for(())))
            with suppress(OSError):
                storage.write_atomically(self._destination.draft, text)
            end = time.monotonic()
            self.due = end + PAUSE_FACTOR * (end - start)

    def _text_with(self, new: Results) -> str:
        if self._writer is to_json:
            self._lines += (json.dumps(saved_fields(row)) for row in new.rows)
            before, _, after = to_json(replace(new, rows=[])).rpartition("[]")
            return "".join([before, "[\n", ",\n".join(self._lines), "\n]", after])
        if self._writer is to_csv:
            header, _, lines = to_csv(new).partition("\n")
            self._lines.append(lines)
            return "".join([header, "\n", *self._lines])
        self._rows += new.rows
        return self._writer(replace(new, rows=self._rows))
