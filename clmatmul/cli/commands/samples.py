"""List the sample kernels, or write each into a folder with a script that runs it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tabulate import tabulate

from clmatmul.cli.saving.output import set_aside
from clmatmul.cli.shell.console import BadInput, Exit, note, show
from clmatmul.core.errors import Error
from clmatmul.export.plain import sample_files
from clmatmul.own.samples import SAMPLES, faulty_files
from clmatmul.store.files import check_writable, write_atomically


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = "`clmatmul bench --samples` verifies and times them all."
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help="where to write NAME.cl, NAME.py and the tutorial's kernels to mend; "
        "a changed file is first renamed to NAME.old.*",
    )


def run(flags: Namespace) -> Exit:
    if flags.folder is None:
        rows = [(each.name, each.precision.name, each.idea) for each in SAMPLES]
        show(tabulate(rows, ("sample", "dtype", "idea")) + "\n")
        note("`clmatmul samples DIR` writes them into a folder, each with a script that runs it.")
        return Exit.OK
    folder = Path(flags.folder)
    texts = {folder / name: text for each in SAMPLES for name, text in sample_files(each).items()}
    texts |= {folder / name: text for name, text in faulty_files().items()}
    _check(folder, list(texts))
    for path, text in texts.items():
        try:
            _write(path, text)
        except OSError as error:
            raise Error(f"cannot write {path}: {error.strerror}") from None
    show("".join(f"{path}\n" for path in texts))
    first = next(path for path in texts if path.suffix == ".py")
    note(f'Run one with: python "{first}"')
    return Exit.OK


def _check(folder: Path, paths: list[Path]) -> None:
    """Before anything is written."""
    path = folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            check_writable(path)
    except FileExistsError:
        raise BadInput(f"cannot write into {folder}: it is not a folder") from None
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _write(path: Path, text: str) -> None:
    if path.exists():
        # An editor or Git on Windows may have changed only the ends of the lines.
        if path.read_bytes().replace(b"\r\n", b"\n") == text.encode():
            return
        set_aside(path, "had been changed")
    write_atomically(path, text)
