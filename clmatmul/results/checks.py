"""What a results file must hold before anything is drawn from it. Faults raise `ValueError`."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args, get_type_hints

from clmatmul.problem import MAX_EXTENT
from clmatmul.records import Row, Status
from clmatmul.results.ceilings import Ceiling, ceilings_of
from clmatmul.results.model import FORMAT

Test = Callable[[Any], bool]

FIGURES = 1e-30, 1e30  # so that their ratios and products stay finite
STATUSES = get_args(Status)


def check_run(document: Any) -> None:
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        raise ValueError(f"its format is {version}, which needs a newer clmatmul")
    try:
        _check(document, ("format", "devices", "rows"), _RUN_TESTS)
    except ValueError as error:
        raise ValueError(f"it {error}") from None
    for index, device in enumerate(document["devices"]):
        try:
            _check(device, ("name", "driver"), _DEVICE_TESTS)
            ceilings_of(device)
            for ceiling in device.get("ceilings", ()):
                _check(ceiling, (), _CEILING_TESTS)
        except ValueError as error:
            raise ValueError(f"devices[{index}]: {error}") from None


def check_row(entry: Any, devices: int) -> None:
    _check(entry, ("strategy", "dtype", "m", "n", "k", "status"), _ROW_TESTS)
    if entry.get("device", 0) >= devices:
        raise ValueError("names a device that is not listed")
    if entry["status"] == "ok" and not entry.get("gflops"):
        raise ValueError("is ok but has no gflops")


def _check(entry: Any, needed: Iterable[str], tests: Mapping[str, Test]) -> None:
    present = entry if isinstance(entry, dict) else {}
    if missing := [name for name in needed if name not in present]:
        raise ValueError(f"lacks {', '.join(missing)}")
    for name, value in entry.items():
        if name in tests and not tests[name](value):
            raise ValueError(f"has {value!r:.40} as its {name}")


def _text(value: Any) -> bool:
    return type(value) is str


def _optional_text(value: Any) -> bool:
    return value is None or type(value) is str


def _count(value: Any) -> bool:
    return type(value) is int and 0 <= value <= MAX_EXTENT


def _scalar(value: Any) -> bool:
    return type(value) in (float, int) and abs(value) <= sys.float_info.max


def _figure(value: Any) -> bool:
    if value is None:
        return True
    return type(value) in (float, int) and (value == 0 or FIGURES[0] < value < FIGURES[1])


def _table(value: Any) -> bool:
    return type(value) is dict


def _list(value: Any) -> bool:
    return type(value) is list


def _texts(value: Any) -> bool:
    return _list(value) and all(map(_text, value))


_BY_TYPE: dict[object, Test] = {str: _text, str | None: _optional_text, int: _count, float: _scalar}
_ROW_TESTS: dict[str, Test] = {
    **{name: _BY_TYPE.get(kind, _figure) for name, kind in get_type_hints(Row).items()},
    **dict.fromkeys(("m", "n", "k", "batch"), lambda value: _count(value) and value > 0),
    "params": _table,
    "status": lambda value: value in STATUSES,
    "error": lambda value: value is None or _scalar(value),  # a wrong row's can be anything
}
_DEVICE_TESTS: dict[str, Test] = {
    "name": _text,
    "driver": _text,
    "kind": _text,
    "compute_units": _count,
    "ceilings": _list,
    "warnings": _texts,
}
_CEILING_TESTS: dict[str, Test] = {
    name: _figure
    for name, kind in get_type_hints(Ceiling).items()
    if kind in (float | None, int | None)
}
_RUN_TESTS: dict[str, Test] = {
    "format": lambda value: type(value) is int and value == FORMAT,
    "date": _text,
    "versions": _table,
    "arguments": _texts,
    "build_options": _text,
    "method": _table,
    "devices": _list,
    "rows": _list,
}
