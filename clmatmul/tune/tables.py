"""What `tune` prints: the speeds before and after, and the stored entries."""

from collections.abc import Mapping, Sequence

from clmatmul.auto.tuned import configured
from clmatmul.core.description import Description
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.precisions import precision_named
from clmatmul.results import figures, labels
from clmatmul.results.labels import one_line
from clmatmul.results.tables.blocks import Block, Column, as_text, columns_of
from clmatmul.store import cache
from clmatmul.store.tunings import Tuning
from clmatmul.strategies.base import Strategy
from clmatmul.tune.evaluator import TuningResult
from clmatmul.tune.progress import Task, problem_label, speed


def before_and_after(device: Description, results: dict[Task, TuningResult | Error]) -> str:
    block, lines = Block(labels.device_title(vars(device), among_others=False)), []
    for task, result in results.items():
        problem = task.problem
        if isinstance(result, Error):
            word = "skipped" if isinstance(result, Unsuitable) else "failed"
            cells = [*[figures.ABSENT] * 4, f"{word} {block.cite(str(result))}"]
        else:
            before, after = result.before.seconds, result.after.seconds
            cells = [speed(problem, before), speed(problem, after), f"{before / after:.2f}"]
            cells += _short(result.after.strategy), _outcome(task, result, block)
        lines.append([task.label, *cells])
    headings = "problem", "before\nGFLOP/s", "after\nGFLOP/s", "ratio", "fastest", "outcome"
    return _table(block, columns_of(headings, lines, left=1), text_from=4)


def listing(device: Description, stores: Mapping[str, Sequence[Tuning]]) -> str:
    """`stores` are by what was tuned: `auto` or a strategy."""
    tunings = [(tuned, each) for tuned, stored in stores.items() for each in stored]
    title = labels.device_title(vars(device), among_others=False)
    if not tunings:
        return as_text([f"{title}: nothing is tuned"])
    block, lines = Block(title), []
    for tuned, each in tunings:
        params = " ".join(f"{name}={value}" for name, value in each.params.items())
        remarks = [f"{each.strategy} {labels.tile(each.params)}", block.cite(params)]
        precision = precision_named(each.dtype, each.result)
        if not (precision and configured(device, precision, each.strategy, each.params)):
            remarks.append(block.cite("passed over: this version or device cannot run it"))
        cells = speed(each.problem, each.seconds), f"{each.speedup:.2f}", each.driver
        label = problem_label(each.problem, labels.dtype(each.dtype, each.result))
        lines.append([label, tuned, *map(one_line, (*cells, " ".join(remarks)))])
    headings = "problem", "for", "GFLOP/s", "over\nuntuned", "driver", "configuration"
    return _table(block, columns_of(headings, lines, left=2), text_from=4)


def _short(strategy: Strategy) -> str:
    return f"{strategy.name} {labels.tile(strategy.params)}"


def _outcome(task: Task, result: TuningResult, block: Block) -> str:
    is_lost = result.saved is False
    words = ["not saved" if is_lost else "replaced" if result.replaces else "unchanged"]
    if is_lost:
        advice = f"cannot write to {cache.folder()}; set CLMATMUL_CACHE to a folder"
        words.append(block.cite(advice))
    if result.current != result.before:
        strategy, seconds = result.current
        current = f"{_short(strategy)}, at {speed(task.problem, seconds)} GFLOP/s"
        words.append(block.cite(f"{task.tuned} {'had' if result.replaces else 'keeps'} {current}"))
    if not (is_lost or result.candidates):
        words.append(block.cite("no other candidate was timed; give it a larger --budget"))
    return " ".join(words)


def _table(block: Block, columns: list[Column], text_from: int) -> str:
    block.columns = columns
    for column in columns[text_from:]:
        column.align = "left"
    block.fit(*columns[text_from:])
    return as_text([block])
