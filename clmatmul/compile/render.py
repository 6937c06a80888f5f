"""Renders a template into OpenCL C, and traces a line of that back to its template."""

import hashlib
import io
import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from mako import exceptions, parsetree
from mako.lexer import Lexer
from mako.lookup import TemplateLookup
from mako.runtime import Context
from mako.template import Template

from clmatmul.compile.phrases import c_for
from clmatmul.compile.tidy import tidy
from clmatmul.core.dtypes import Conversion, DType, convert
from clmatmul.core.errors import Error

_PACKAGE = Path(__file__).parent.parent
_SETTINGS: dict[str, Any] = dict(
    imports=[
        "from clmatmul.compile.phrases import in_rows, plus, times",
        "from clmatmul.core.dtypes import stored, vector_of",
    ],
    strict_undefined=True,
)
_MOST_ERRORS = 4
_TAG = re.compile("\0(.*)\0")
# Not in a header, nor in clang's <command line>, <built-in> or <scratch space>.
_PLACE_IN_LOG = re.compile(r"[^\s=:]+(?<!\.h)(?<!line>)(?<!-in>)(?<!space>):(\d+):\d+")


class BuildError(Error):
    """Its message has only the first errors, since the others mostly follow from those."""

    def __init__(self, what: str, log: str) -> None:
        super().__init__(what, log)
        self.what, self.log = what, log

    def __str__(self) -> str:
        errors = [found.start() for found in re.finditer(r"(?m)^.*\berror: ", self.log)]
        if len(errors) <= _MOST_ERRORS + 1:
            return f"{self.what}:\n{self.log}"
        shown = self.log[: errors[_MOST_ERRORS]]
        return f"{self.what}:\n{shown}... and {len(errors) - _MOST_ERRORS} more errors."


class _TaggingLexer(Lexer):
    """Ends each line of output with the file and line that it came from."""

    def append_node(self, kind: type, *arguments: Any, **options: Any) -> None:
        if kind is parsetree.Text:
            *lines, rest = arguments[0].split("\n")
            numbered = enumerate(lines, self.matched_lineno)
            name = Path(self.filename).name
            arguments = ("".join(f"{line}\0{name}:{n}\0\n" for n, line in numbered) + rest,)
        super().append_node(kind, *arguments, **options)


# Inside the package once installed, beside it in a checkout.
FOLDERS = [str(_PACKAGE / "templates"), str(_PACKAGE.parent / "templates")]
_LOOKUPS = {
    lexer: TemplateLookup(FOLDERS, lexer_cls=lexer, **_SETTINGS) for lexer in (Lexer, _TaggingLexer)
}


@dataclass(frozen=True)
class UserTemplate:
    """A file that stands in for a multiply's template, and so may inherit from its neighbours."""

    name: str
    text: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:8]

    def parse(self, lexer: type = Lexer) -> Template:
        """Raises `Error` with the place of a mistake in Mako's or Python's syntax."""
        # Mako finds a running template by its address, so no two may share one.
        uri = f"/gemm/{self.digest}{lexer.__name__}{self.name.encode().hex()}"
        try:
            return Template(
                self.text, self.name, uri, lookup=_LOOKUPS[lexer], lexer_cls=lexer, **_SETTINGS
            )
        except (exceptions.SyntaxException, exceptions.CompileException) as error:
            message = str(error).rpartition(" in file ")[0]
            raise Error(f"{self.name}:{error.lineno}: {message}") from None
        except Exception as error:  # <%! %> blocks run now
            raise Error(f"{self.name}: {type(error).__name__}: {error}") from None


@dataclass(frozen=True)
class Source:
    """A template and its values: the key under which a built program is kept."""

    template: str
    values: tuple[tuple[str, object], ...]
    user_template: UserTemplate | None = None
    options: str = ""  # for the compiler
    kernel: str = field(default="", compare=False)  # which one, if the program has several

    @staticmethod
    def of(template: str, **values: object) -> "Source":
        return Source(template, tuple(values.items()))

    def with_values(self, **more: object) -> "Source":
        return replace(self, values=(*self.values, *more.items()))

    @property
    def name(self) -> str:
        return self.user_template.name if self.user_template else self.template

    @property
    def template_text(self) -> str:
        return str(self._parsed(Lexer).source)

    def render(self) -> str:
        template = self._parsed(Lexer)
        try:
            return tidy(_expanded(template, dict(self.values)))
        except Exception as error:
            if self.user_template is None:
                raise
            raise Error(_explain(self.user_template, error)) from None

    def traced(self, log: str) -> str:
        """A compiler's log, with places in the rendered source turned into places in templates."""
        origins, origin = [], self.name
        # Backwards, since the lines that one expression writes have their tag after the last.
        for line in _expanded(self._parsed(_TaggingLexer), dict(self.values)).split("\n")[::-1]:
            origin = tag[1] if (tag := _TAG.search(line)) else origin
            if _TAG.sub("", line).strip():  # tidying only adds and drops blanks
                origins.append(origin)
        numbers = (n for n, line in enumerate(self.render().split("\n"), 1) if line)
        places = dict(zip(numbers, reversed(origins), strict=False))
        return _PLACE_IN_LOG.sub(lambda found: places.get(int(found[1]), self.name), log)

    def place(self, line: int) -> str:
        """FILE:LINE, for a line of the rendered source."""
        return self.traced(f"<kernel>:{line}:1").removesuffix(":1")

    def _parsed(self, lexer: type) -> Template:
        if self.user_template:
            return self.user_template.parse(lexer)
        return _LOOKUPS[lexer].get_template(f"/{self.template}.cl.mako")


def _expanded(template: Template, values: dict[str, Any]) -> str:
    """A first pass finds the `conversions` that the template makes, for the second to declare."""
    made: list[tuple[DType, DType, int]] = []

    def noted(source: DType, target: DType, width: int, value: str) -> str:
        if source is not target and (source.encoding or target.encoding):
            made.append((source, target, width))
        return convert(source, target, width, value)

    def noted_for(types: Conversion, value: str, width: int = 1) -> str:
        return noted(types.source, types.target, width, value)

    def expand() -> str:
        def write(text: str) -> None:
            context.write(text)

        names = {
            name: partial(noted_for, value) if isinstance(value, Conversion) else value
            for name, value in values.items()
        }
        names |= dict(convert=noted, conversions=tuple(made), c_for=partial(c_for, write))
        context = Context(out := io.StringIO(), **names)
        template.render_context(context, **names)
        return out.getvalue()

    text = expand()
    return expand() if made else text


def _explain(template: UserTemplate, error: Exception) -> str:
    """Names the last line of the user's file that was running."""
    frames = exceptions.RichTraceback(error, error.__traceback__).traceback
    lines = [line for file, line, _, _ in frames if file == template.name and line]
    # Mako looks names up on entering a def, which may be far from where one is used.
    if isinstance(error, NameError) and (name := re.search(r"'(\w+)'", str(error))):
        use = re.compile(rf"(\$\{{|^\s*%|<%).*\b{name[1]}\b")
        start = lines[-1] if lines else 0
        numbered = enumerate(template.text.split("\n"), 1)
        lines = [n for n, line in numbered if n >= start and use.search(line)][:1] or lines
    place = f"{template.name}:{lines[-1]}" if lines else template.name
    return f"{place}: {type(error).__name__}: {error}"
