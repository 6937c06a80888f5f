"""A plain kernel: a file's text, its launch line and the macros that were set. Needs no device."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from clmatmul.compile.render import Source
from clmatmul.compile.retarget import MARKER
from clmatmul.errors import Unsuitable
from clmatmul.plain import text as texts
from clmatmul.plain.launch_line import LaunchLine, Matrix, ScaleFactor, parse
from clmatmul.plain.signature import advice, read_signatures
from clmatmul.problem import Problem

EVALUATOR = "clmatmul_evaluate"
IN_LAUNCH_LINE = "launch line"  # the file that a compiler blames for an expression

_MATRIX_INSTRUCTION = re.compile(
    r"mma\.s[yp]|mma_async|_wmma_|_swmmac_|_s?mfmac?_|_matrix_mad|_dpas|tcgen05"
)


@dataclass(frozen=True, kw_only=True)
class PlainSource(Source):
    """OpenCL C that is built as it stands. Its `#line` directives name the user's files."""

    code: str

    @property
    def template_text(self) -> str:
        return self.code

    def render(self) -> str:
        return self.code.replace(MARKER, "// @")  # here it is only a comment

    def traced(self, log: str) -> str:
        """NVIDIA's compiler ignores those directives, and counts the lines of the whole."""
        return re.sub(r"<kernel>:(\d+)", lambda at: texts.place_of(self.code, int(at[1])), log)


@dataclass(frozen=True)
class PlainKernel:
    name: str  # of the file, without its folder
    text: str  # with its neighbours pasted in
    launch: LaunchLine
    macros: tuple[tuple[str, int | str], ...] = ()  # these replace the file's definitions
    options: str = ""  # for the compiler

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.launch}\n{self.text}".encode()).hexdigest()[:8]

    @property
    def code(self) -> str:
        """The file with `macros` set, and with its own line numbers."""
        definitions = "".join(f"#define {name} {value}\n" for name, value in self.macros)
        text = texts.without_definitions(self.text, dict(self.macros))
        return f"{definitions}{texts.line_directive(1, self.name)}\n{text}\n"

    def source(self, expressions: tuple[str, ...] = ()) -> PlainSource:
        """With `expressions`, it also has the kernel EVALUATOR."""
        code = self.code + (evaluator(expressions) if expressions else "")
        kernel = self.launch.kernel
        return PlainSource(self.name, (), options=self.options, kernel=kernel, code=code)

    @property
    def uses_matrix_cores(self) -> bool:
        return _MATRIX_INSTRUCTION.search(texts.without_comments(self.text)) is not None

    def check(self, problem: Problem) -> None:
        """Raises `Unsuitable` for a problem that no launch of it can compute."""
        if problem.batch > 1:
            raise Unsuitable("a plain kernel takes no batches")
        for name, value, neutral in ("alpha", problem.alpha, 1), ("beta", problem.beta, 0):
            if value != neutral and ScaleFactor(name) not in self.launch.arguments:
                raise Unsuitable(f"its launch line has no {name}, so {name} must be {neutral}")
            if value.imag:
                raise Unsuitable(f"a launch line's {name} is a real number")
        matrices = (each for each in self.launch.arguments if isinstance(each, Matrix))
        if problem.precision.inputs.is_complex and any(each.steps for each in matrices):
            raise Unsuitable("only real operands can be transposed, tiled or put in an image")


def evaluator(expressions: tuple[str, ...]) -> str:
    """A kernel to append to the file. Work-item i works out the expressions for the ith size."""
    lines = [
        "",
        *(f"#undef {name}" for name in ("m", "n", "k", "min", "max")),
        "#define min(x, y) ((x) < (y) ? (x) : (y))",  # the built-in one refuses a long and an int
        "#define max(x, y) ((x) > (y) ? (x) : (y))",
        f"__kernel void {EVALUATOR}(__global const long *sizes_, __global long *values_) {{",
        f"    sizes_ += 3 * get_global_id(0), values_ += {len(expressions)} * get_global_id(0);",
        "    const long m = sizes_[0], n = sizes_[1], k = sizes_[2];",
        "    (void)m, (void)n, (void)k;",
        texts.line_directive(1, IN_LAUNCH_LINE),
        *(f"    values_[{place}] = (long)({each});" for place, each in enumerate(expressions)),
        "}\n",
    ]
    return "\n".join(lines)


def read_kernels(path: Path) -> list[PlainKernel]:
    """One for each launch line of the file."""
    return kernels_in(path.name, texts.with_includes(path))


def kernels_in(name: str, text: str, launch: str | None = None) -> list[PlainKernel]:
    """One for each launch line of the text, or for `launch`. Raises `ValueError` with advice."""
    lines = texts.launch_lines(text) if launch is None else [launch]
    mistake = "has no launch line, which says how to call its kernel"
    try:
        if lines:
            bare = (re.sub(r"(?i)^[\s/]*launch\s*:", "", line) for line in lines)
            return [PlainKernel(name, text, line) for line in dict.fromkeys(map(parse, bare))]
    except ValueError as error:
        mistake = f"has a mistake in its launch line: {error}"
    raise ValueError(
        f"{name} {mistake}. {advice(text, read_signatures(text))}\n"
        "Put it in the file, or give what follows `launch:` to --launch, in double quotes."
    )
