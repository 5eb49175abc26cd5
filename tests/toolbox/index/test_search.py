import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso.toolbox.index import index
from support.serving import tool_server

PROJECT = {
    "shop/cart.py": '''\
class ShoppingCart:
    def add_item(self, sku, count):
        """Put a product in the basket."""
        if count < 1:
            raise ValueError(f"cannot add {count} of {sku} to an open cart")
''',
    "shop/pay.ts": "// Retries a declined card.\nexport function chargeCreditCard() {}\n",
    "tests/test_cart.py": "def test_add_item():\n" + "    ShoppingCart().add_item(cart, 1)\n" * 9,
    "docs/guide.md": "# Guide\n\n## Refunds\nMoney goes back within a week.\n",
    "broken.py": "def half_written(:\n    walrus\n",
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def search(server, query, **options):
    return server.call("search_code", {"query": query}, **options)["results"]


def paths(server, query, **options):
    return [hit["path"] for hit in search(server, query, **options)]


@pytest.fixture
def settled(monkeypatch):
    """Trust the stamps of files that the test has only just written."""
    monkeypatch.setattr(index, "SETTLING_NANOSECONDS", 0)


def test_the_best_match_comes_first_for_each_kind_of_query(workspace, server):
    write(workspace, PROJECT)
    expected = {
        "ShoppingCart": ("shop/cart.py", 1, "ShoppingCart"),
        "add_item": ("shop/cart.py", 2, "ShoppingCart.add_item"),
        "addItem": ("shop/cart.py", 2, "ShoppingCart.add_item"),
        "where is ShoppingCart.add_item?": ("shop/cart.py", 2, "ShoppingCart.add_item"),
        "cannot add -2 of A17 to an open cart": ("shop/cart.py", 5, "ShoppingCart.add_item"),
        "credit": ("shop/pay.ts", 2, "chargeCreditCard"),
        "how is a card retried when it is declined": ("shop/pay.ts", 1, "chargeCreditCard"),
        "when does money go back": ("docs/guide.md", 4, "Refunds"),
        "walrus": ("broken.py", 2, ""),
    }
    for query, (path, line, symbol) in expected.items():
        hit = search(server, query)[0]
        assert (hit["path"], hit["line"], hit["symbol"]) == (path, line, symbol), query
        assert hit["text"].split("\n")[0] == PROJECT[path].split("\n")[line - 1]


def test_a_message_finds_its_template_before_the_places_that_quote_it(workspace, server):
    write(workspace, {"args.go": 'func f() { fail(fmt.Errorf("unknown verb %q for %q", a, b)) }'})
    write(workspace, {"faq.md": 'Error: unknown verb "foo" for "app"', "foo/app.md": "foo app"})
    write(workspace, {"come.md": "where does it come from? come from", "q.md": "verb unknown"})
    assert paths(server, 'Error: unknown verb "foo" for "app"')[:2] == ["args.go", "faq.md"]
    trace = 'Traceback:\n  File "foo/app.md", line 3\nKeyError: unknown verb 7 for /tmp/app\n'
    assert paths(server, trace)[0] == "args.go"
    assert paths(server, 'where does "unknown verb" come from')[0] == "args.go"


def test_a_query_is_never_search_syntax(workspace, server):
    write(workspace, PROJECT)
    for query in ['"basket', "basket AND", "NEAR(basket", "text:basket*", "-basket ^", "basket\0'"]:
        assert paths(server, query)[0] == "shop/cart.py", query
    for query in ["*", '""', "_", "²", "🙂"]:
        assert paths(server, query) == []
    assert "empty" in server.call("search_code", {"query": "  "})["error"]
    assert server.post("search_code", {"query": "a" * 20_000}).status_code == 400


@pytest.mark.parametrize("young", [True, False])
def test_stale_text_is_never_returned(workspace, server, request, young):
    if not young:
        request.getfixturevalue("settled")
    write(workspace, {"a.py": "apple = 1\n", "b.py": "pear = 1\n", "c.py": "plum = 1\n"})
    assert len(paths(server, "apple pear plum")) == 3

    before = (workspace / "a.py").stat()
    (workspace / "a.py").write_text("lemon = 1\n")
    os.utime(workspace / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    (workspace / "b.py").rename(workspace / "d.py")
    (workspace / ".gitignore").write_text("c.*\n")

    assert paths(server, "apple pear plum") == ["d.py"]
    assert paths(server, "lemon") == ["a.py"]


def test_only_changed_files_are_read_again(workspace, server, settled, monkeypatch):
    write(workspace, PROJECT)
    search(server, "cart")
    read, chunks_of = [], index.chunks_of
    monkeypatch.setattr(index, "chunks_of", lambda *file: read.append(file[0]) or chunks_of(*file))
    write(workspace, {"shop/pay.ts": "let refund;"})
    with tool_server(workspace) as restarted:
        assert "shop/pay.ts" in paths(restarted, "refund")
    assert "shop/pay.ts" in paths(server, "refund")
    assert read == ["shop/pay.ts"]


def test_secret_ignored_and_binary_files_never_enter_the_index(workspace, server, tmp_path):
    (tmp_path / "outside.txt").write_text("plum7")
    write(workspace, {".gitignore": "out/\n", ".env.example": "T=quince\n", "a.bin": b"\0plum7"})
    write(workspace, dict.fromkeys([".env", "k/id_rsa", "out/a", "node_modules/a"], "T=plum7\n"))
    (workspace / "link.txt").symlink_to(".env")
    (workspace / "out.txt").symlink_to(tmp_path / "outside.txt")
    os.mkfifo(workspace / "pipe.py")

    assert paths(server, "plum7 quince") == [".env.example"]
    stored = server.settings.workspace_state / "index.sqlite"
    assert b"plum7" not in stored.read_bytes()
    assert stat.S_IMODE(stored.stat().st_mode) == 0o600


def test_a_cut_line_shows_no_half_of_a_known_secret(workspace, server):
    secret = "plumjam" + "0123456789" * 4
    write(workspace, {".env": f"API_TOKEN={secret}\n"})
    write(workspace, {"a.py": f"walrus('{'x ' * 85}{secret} {'x ' * 85}')"})
    for query in ("walrus", "who calls walrus"):
        [hit] = server.call("search_code", {"query": query})["results"]
        assert hit["text"].endswith("[cut]") and "plumjam" not in hit["text"]


def test_a_file_that_becomes_secret_leaves_the_index(workspace, server, settled):
    write(workspace, {"vault.txt": "plum7"})
    assert paths(server, "plum7") == ["vault.txt"]
    with tool_server(workspace, secrets=["vault.txt"]) as stricter:
        assert paths(stricter, "plum7") == []


def test_each_caller_sees_only_what_its_rules_let_it_read(workspace, server):
    write(workspace, PROJECT)
    assert paths(server, "ShoppingCart", deny=["Read(shop/**)"]) == ["tests/test_cart.py"]
    assert paths(server, "ShoppingCart")[0] == "shop/cart.py"


def test_files_as_people_save_them_are_found(workspace, server):
    write(workspace, {"bom.py": b"\xef\xbb\xbf# caf\xe9\r\n\x0c\r\ndef brew():\r\n    pass\r\n"})
    write(workspace, {os.fsdecode(b"caf\xe9.txt"): "Größe", "long.txt": "x " * 9000 + "pin"})
    assert search(server, "brew") == [
        {"path": "bom.py", "line": 3, "symbol": "brew", "text": "def brew():\n    pass"}
    ]
    assert len(search(server, "größe")) == 1
    [hit] = search(server, "pin")
    assert hit["text"].startswith("[cut]") and hit["text"].endswith("pin")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data[:60] + (99).to_bytes(4) + data[64:],
    ],
    ids=["replaced", "cut short", "overwritten", "another format"],
)
def test_a_damaged_index_rebuilds_itself(workspace, server, damage):
    write(workspace, PROJECT)
    search(server, "cart")
    stored = server.settings.workspace_state / "index.sqlite"
    stored.write_bytes(damage(stored.read_bytes()))
    with tool_server(workspace) as restarted:
        assert paths(restarted, "basket") == ["shop/cart.py"]
    assert paths(server, "basket") == ["shop/cart.py"]


def test_one_bad_byte_anywhere_in_the_schema_is_mended(workspace, server):
    write(workspace, PROJECT)
    search(server, "cart")
    stored = server.settings.workspace_state / "index.sqlite"
    whole = stored.read_bytes()
    for word in (b"CREATE TABLE chunks", b"symbol TEXT", b"chunks_by_key", b"porter", b"stamp"):
        for byte in (b"\xff", b"x"):
            stored.unlink()
            stored.write_bytes(whole.replace(word, word[:2] + byte + word[3:], 1))
            assert paths(server, "basket") == ["shop/cart.py"], (word, byte)


@pytest.mark.slow
def test_rebuilds_at_the_same_time_all_succeed(workspace, server, monkeypatch):
    write(workspace, PROJECT)
    monkeypatch.setattr(index, "STEP_SECONDS", 0)

    def rebuild(each):
        for _ in range(5):
            progress = each.ask("index", rebuild=True)
            while progress["waiting"]:
                progress = each.ask("index", first=False)
        return paths(each, "basket")

    with tool_server(workspace) as second, ThreadPoolExecutor() as threads:
        assert list(threads.map(rebuild, [server, second])) == [["shop/cart.py"]] * 2


def test_a_folder_with_too_many_files_is_refused(workspace, server, monkeypatch):
    monkeypatch.setattr(index, "MAX_FILES", 3)
    write(workspace, PROJECT)
    assert "too many to index" in server.call("search_code", {"query": "cart"})["error"]


def test_the_commands_show_progress_and_print_json(workspace, server, sayso, monkeypatch):
    write(workspace, PROJECT)
    monkeypatch.setattr(index, "STEP_SECONDS", 0)
    monkeypatch.setenv("AGENT_SERVER_URL", server.url)
    monkeypatch.setenv("AGENT_SERVER_TOKEN", "made-up-token")

    ran = sayso(input="/index\n/search product basket --json\n/search who calls add_item\n")

    built, hit, *callers = ran.stdout.splitlines()
    assert len(callers) == 9 and callers[0].startswith("tests/test_cart.py:2  test_add_item  Shop")
    assert built == "The index is up to date with 5 files."
    assert "Indexing [##########] 100%" in ran.stderr
    assert list(json.loads(hit)) == ["path", "line", "symbol", "text"]
