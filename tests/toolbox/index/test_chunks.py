import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.toolbox.index.chunks import chunks_of

SOURCES = {
    "a.py": (
        """\
LIMIT = 3
# Holds things.
@frozen
class Cart:
    size = 0
    async def add(self):
        def inner(): ...
    class Line:
        def total(self): ...
try:
    import fast
except ImportError:
    def slow(): ...
""",
        "LIMIT:1 Cart:4 Cart.add:6 Cart.Line:8 Cart.Line.total:9 slow:13",
    ),
    "a.js": (
        """\
export const load = async () => {
  const local = 1;
};
class Cart {
  add(item) {}
  clear = () => {};
}
function* each() {}
exports.save = function () {};
""",
        "load:1 Cart:4 Cart.add:5 Cart.clear:6 each:8 save:9",
    ),
    "a.tsx": (
        """\
export interface Props { id: string }
type Id = string;
export enum Size { Small }
export abstract class Cart<T> {
  private add(item: T): void {}
}
export default function Page(props: Props) { return <p>hi</p>; }
""",
        "Props:1 Id:2 Size:3 Cart:4 Cart.add:5 Page:7",
    ),
    "a.go": (
        """\
package shop
const (
    Limit = 3
)
var ErrEmpty = errors.New("empty")
type Cart[T any] struct{}
func (c *Cart[T]) Add(item T) { var local int }
func New() {}
""",
        "Limit:3 ErrEmpty:5 Cart:6 Cart.Add:7 New:8",
    ),
    "a.rs": (
        """\
#[derive(Debug)]
pub struct Cart<T> { items: Vec<T> }
impl<T> fmt::Display for Cart<T> {
    fn fmt(&self) {}
}
trait Priced {
    fn price(&self) -> u32;
}
macro_rules! sum { () => {} }
""",
        "Cart:2 Cart.fmt:4 Priced:6 Priced.price:7 sum:9",
    ),
    "a.java": (
        """\
public class Cart {
    static final int LIMIT = 3;
    Cart() {}
    @Override
    public String toString() { return ""; }
    record Line(int count) {}
}
""",
        "Cart:1 Cart.LIMIT:2 Cart.toString:5 Cart.Line:6",
    ),
    "a.c": (
        """\
#define LIMIT 3
typedef struct cart {
    int size;
} cart_t;
typedef int (*compare)(int, int);
static char *
cart_name(struct cart *c) { return 0; }
""",
        "LIMIT:1 cart_t:4 cart_t.cart:2 compare:5 cart_name:7",
    ),
}


def defined(path, text):
    opened = [chunk.opens for chunk in chunks_of(path, text) if chunk.opens]
    return {f"{definition.symbol}:{definition.line}" for definition in opened}


@pytest.mark.parametrize("path", SOURCES)
def test_each_language_is_cut_at_its_definitions(path):
    text, symbols = SOURCES[path]
    assert defined(path, text) == set(symbols.split())


def test_a_definition_takes_the_comment_and_decorator_above_it():
    [cart] = [c for c in chunks_of("a.py", SOURCES["a.py"][0]) if c.symbol == "Cart"]
    assert cart.text.startswith("# Holds things.\n@frozen\nclass Cart:")
    assert (cart.opens.first, cart.opens.last) == (2, 9)


def test_prose_is_cut_at_headings_but_not_at_comments_in_its_code():
    text = "intro\n# Install\n```sh\n# not a heading\n```\nUsage\n-----\nrun it\n"
    found = [(chunk.line, chunk.symbol) for chunk in chunks_of("README.MD", text)]
    assert found == [(1, ""), (2, "Install"), (6, "Usage")]


def test_minified_code_is_not_stored_once_for_each_function():
    text = "".join(f"function f{n}(){{return {n}}}" for n in range(2000))
    chunks = chunks_of("app.js", text)
    assert len({chunk.symbol for chunk in chunks}) == 2000
    assert sum(len(chunk.text) for chunk in chunks) < 20 * len(text)


@pytest.mark.parametrize("path", ["deep.py", "deep.js", "deep.c"])
def test_deep_nesting_is_still_indexed(path):
    assert chunks_of(path, "x = " + "(" * 3000 + ")" * 3000)


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.js", "/*\n" * 100_000), ("a.py", f"x = [{'0,' * 900_000}]")],
    ids=["unclosed comments", "a huge list"],
)
def test_a_file_that_is_too_costly_to_parse_is_cut_into_windows(path, text, monkeypatch):
    monkeypatch.setattr("sayso.toolbox.index.parsing.MAX_PARSE_SECONDS", 0.05)
    chunks = chunks_of(path, text)
    assert "\n".join(chunk.text for chunk in chunks) == text
    assert not any(chunk.opens for chunk in chunks)


LINES = [line for text, _ in SOURCES.values() for line in text.split("\n")]


@given(st.sampled_from([*SOURCES, "a.md", "a.cfg"]), st.lists(st.sampled_from(LINES), max_size=90))
def test_every_line_of_any_file_is_kept_under_its_own_number(path, lines):
    kept = {
        (number, line)
        for chunk in chunks_of(path, "\n".join(lines))
        for number, line in enumerate(chunk.text.split("\n"), chunk.line)
        if line.strip()
    }
    assert kept == {(number, line) for number, line in enumerate(lines, 1) if line.strip()}
