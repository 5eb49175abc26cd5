import pytest

from sayso.settings import load_settings, trust
from support.serving import tool_server

CALLERS = {
    "a.py": """\
        from m import save as keep
        def save(): ...  # save()
        class Cart:
            def close(self):
                "save()"
                self.store.save(1)
        keep()
        @save
        def other(): autosave()
    """,
    "b.tsx": "// save()\nfunction f() {\n  db?.save<T>()\n}\nconst save = 'save()'",
    "c.go": "package c\nfunc (c C) f() {\n\tc.save()\n}\nfunc save() {}",
    "d.rs": 'fn f() {\n    db::save();\n    println!("{}", save(1));\n}',
    "e.java": "class E {\n  void f() { save(); }\n  void save() {}\n}",
    "f.c": "void save(void);\nvoid f(void) { save(); }",
    "g.rb": "def save(x)\nend\nsave(1)",
    "README.md": "Call save()",
    "0/test_a.py": "save()",
}
IMPORTERS = {
    "src/shop/__init__.py": "from .cart import Cart",
    "src/shop/cart.py": "import yaml.loader\nclass Cart: ...",
    "src/shop/types.py": "from . import cart\nimport types",
    "src/shop/deep/x.py": "from ..types import T\n# import shop.cart\nimport other.cart",
    "tests/test_a.py": "def test():\n    from shop import cart",
    "web/util/index.ts": "export const pad = 1",
    "web/a.ts": "import { pad } from './util'\nconst b = require('./b.js')\nlog('./b')",
    "web/b.ts": "export * from '../web/util/index.js'\nimport x from './deep/util'",
    "store/db.go": "package store",
    "main.go": 'package main\nimport (\n"fmt"\n"example.com/app/store"\n)',
    "src/net/tcp.rs": "",
    "src/lib.rs": "use crate::net::{udp, tcp::Stream as S};\nuse std::fmt;",
    "java/com/x/Bill.java": "class Bill {}",
    "java/com/y/Till.java": "import com.x.Bill;",
    "inc/list.h": "",
    "list.c": '#include "list.h"',
}


def test_callers_are_calls_and_not_comments_strings_or_definitions(found):
    assert found(CALLERS, "Who calls `save()`?") == [
        *("a.py:6 Cart.close", "a.py:7", "a.py:8 other", "b.tsx:3 f", "c.go:3 C.f"),
        *("d.rs:2 f", "d.rs:3 f", "e.java:2 E.f", "f.c:2 f", "g.rb:3", "0/test_a.py:1"),
    ]
    for query in ("callers of save", "where is Store.save called from?", "what calls save"):
        assert found({}, query, path="*.go") == ["c.go:3 C.f"]
    assert found({}, "who calls nothing_at_all") == []


def test_a_cut_list_says_so_and_rules_hold(found, server):
    found(CALLERS, "save")
    answer = server.call(
        "search_code", {"query": "who calls save", "limit": 1}, deny=["Read(a.py)"]
    )
    assert [hit["path"] for hit in answer["results"]] == ["b.tsx"]
    assert "the first 1" in answer["note"]


def test_importers_of_a_file_a_module_a_package_or_a_name(found):
    found(IMPORTERS, "cart")
    of_cart = ["src/shop/__init__.py:1", "src/shop/types.py:1", "tests/test_a.py:2 test"]
    for name, expected in {
        "src/shop/cart.py": of_cart,
        "shop.cart": of_cart,
        "types.py": ["src/shop/deep/x.py:1"],
        "yaml": ["src/shop/cart.py:1"],
        "Cart": ["src/shop/__init__.py:1"],
        "web/util/index.ts": ["web/a.ts:1", "web/b.ts:1"],
        "b.ts": ["web/a.ts:2"],
        "pad": ["web/a.ts:1"],
        "store/db.go": ["main.go:4"],
        "tcp.rs": ["src/lib.rs:1"],
        "Bill": ["java/com/y/Till.java:1"],
        "list.h": ["list.c:1"],
        "...": [],
    }.items():
        assert found({}, f"who imports {name}") == expected, name


NAMESAKES = {
    "shop.py": """\
        class Base:
            def get(self): return 0
        class Cart(Base):
            def get(self): return 1
        class User:
            def get(self): return 2
    """,
    "use.py": """\
        from shop import Base, Cart, User
        "🙂", Cart().get()
        User().get()
        {}.get(1)
        def of_any(base: Base, unknown):
            base.get()
            unknown.get()
    """,
}


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize(
    ("program", "lines", "note"),
    [
        pytest.param(
            None,
            [2, 6, 7],
            "Some",
            marks=[pytest.mark.slow, pytest.mark.needs("pyright-langserver")],
        ),
        ("#!/bin/sh\nexit 1", [2, 3, 4, 6, 7], "pyright-langserver failed"),
    ],
    ids=["a real one", "a broken one"],
)
def test_a_language_server_leaves_out_namesakes(program, lines, note, workspace, put, monkeypatch):
    monkeypatch.delenv("SAYSO_LANGUAGE_SERVERS")
    for name, text in NAMESAKES.items():
        put(name, text)
    if program:
        put(".venv/bin/pyright-langserver", program).chmod(0o755)
    trust.remember(load_settings(workspace))
    with tool_server(workspace, wait=True) as server:
        answer = server.call("search_code", {"query": "who calls Cart.get"})
    assert [hit["line"] for hit in answer["results"]] == lines
    assert answer["note"].startswith(note)


MODULES = {
    "cart.py": "",
    "old/cart.py": "",
    "a.py": "import cart",
    "b.py": "from old import (\n    cart,\n)",
    "old/json.py": "",
    "c.py": "import json",
    "src/till.ts": "",
    "web/a.ts": "import '@app/till'\nimport '@other/till'\nimport '@unknown/till'",
}
# It says that a line goes to the file that PLACES gives for its text.
SERVER = """\
#!/usr/bin/env python3
import json, os, sys
PLACES = {"import cart": "cart.py", "    cart,": "old/cart.py", "import json": "/usr/lib/json.py"}
PLACES |= {"import '@app/till'": "src/till.ts", "import '@other/till'": "node_modules/till.js"}
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    asked = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    result = {"capabilities": {}}
    if asked["method"] == "textDocument/didOpen":
        lines = asked["params"]["textDocument"]["text"].splitlines()
    elif asked["method"] == "textDocument/definition":
        place = PLACES.get(lines[asked["params"]["position"]["line"]])
        start = {"start": {"line": 0}}
        result = place and {"uri": "file://" + os.path.abspath(place), "range": start}
    if "id" in asked:
        body = json.dumps({"id": asked["id"], "result": result})
        print(f"Content-Length: {len(body)}\\r\\n\\r\\n{body}", end="", flush=True)
"""


@pytest.mark.needs("bwrap")
def test_a_language_server_says_where_each_import_goes(workspace, put, monkeypatch):
    monkeypatch.delenv("SAYSO_LANGUAGE_SERVERS")
    for name, text in MODULES.items():
        put(name, text)
    for program in ("pyright-langserver", "typescript-language-server"):
        put(f".venv/bin/{program}", SERVER).chmod(0o755)
    trust.remember(load_settings(workspace))
    expected = {"old/cart.py": ["b.py:1"], "old/json.py": [], "till.ts": ["web/a.ts:1"]}
    with tool_server(workspace, wait=True) as server:
        for name, places in expected.items():
            answer = server.call("search_code", {"query": f"who imports {name}"})
            assert [f"{hit['path']}:{hit['line']}" for hit in answer["results"]] == places
            assert "note" not in answer


def test_with_no_server_an_alias_is_not_guessed_and_a_namesake_is_warned_of(found, server):
    assert found(MODULES, "who imports till.ts") == []
    answer = server.call("search_code", {"query": "who imports old/cart.py"})
    assert [hit["path"] for hit in answer["results"]] == ["a.py", "b.py"]
    assert answer["note"].endswith("may import a namesake.")
