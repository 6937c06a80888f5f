"""Renders a self-contained page from templates/report."""

from pathlib import Path

from mako.lookup import TemplateLookup

from clmatmul import __version__
from clmatmul.compile.render import FOLDERS

_LOOKUP = TemplateLookup(
    [str(Path(folder, "report")) for folder in FOLDERS],
    default_filters=["str", "h"],  # all is escaped unless the template says otherwise
    strict_undefined=True,
)


def render_page(name: str, **values: object) -> str:
    return str(_LOOKUP.get_template(f"{name}.html.mako").render(version=__version__, **values))
