import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_folder_is_a_package_and_so_is_installed():
    folders = {module.parent for module in ROOT.glob("clmatmul/**/*.py")}
    assert not [folder for folder in folders if not (folder / "__init__.py").exists()]


def modules():
    return {path: ast.parse(path.read_bytes()) for path in ROOT.glob("clmatmul/**/*.py")}


def test_each_folder_imports_only_from_those_above_it_in_the_manual():
    manual = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    layers = re.findall(r"(?m)^\| `clmatmul/(\w+)`", manual)
    assert {path.parent.name for path in ROOT.glob("clmatmul/*/__init__.py")} == set(layers)
    for path, tree in modules().items():
        folder, *rest = path.relative_to(ROOT / "clmatmul").parts
        is_entry_point = not rest or rest == ["__main__.py"]
        below = [] if is_entry_point else layers[layers.index(folder) + 1 :]
        tree.body = [node for node in tree.body if not isinstance(node, ast.If)]  # annotations
        imports = (node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
        upward = tuple(f"clmatmul.{each}." for each in below)
        assert not [name for name in imports if f"{name}.".startswith(upward)], path


def test_no_two_public_classes_share_a_name():
    classes = (node for tree in modules().values() for node in tree.body)
    names = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1 and name[0] != "_"]
