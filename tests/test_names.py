import ast
from collections import defaultdict
from pathlib import Path

import sayso


def test_no_two_classes_share_a_name():
    package, homes = Path(sayso.__file__).parent, defaultdict(list)
    for path in package.rglob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path.relative_to(package)))
    assert len(homes) > 100
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
