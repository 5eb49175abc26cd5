import json
import operator
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.tools import TOOL_REGISTRY

evaluate = TOOL_REGISTRY["ltr_evaluate"]


@pytest.mark.parametrize(
    ("expression", "printed"),
    [
        ("2 + 2 * 3", "12"),
        ("(2-5)*3", "-9"),
        ("(3 + (2 * 10 / (40 - 20))+(3 * 4)) * 10", "160"),
        ("200 %% 50", "25"),
        ("0.1 + 0.2", "0.3"),
        ("1 / 3 * 3", "1"),
        ("1 / 3", "0.3333333333333333"),
        ("2.50 * 2", "5"),
        (".5 + 007 + 1.", "8.5"),
        ("2 ** 3 ** 2", "64"),
        ("1 + 2 ** 2", "9"),
        ("-2 ** 2", "4"),
        ("2 ** -2", "0.25"),
        ("2 - -(1 + 2)", "5"),
        ("--3", "3"),
        ("-0.0", "0"),
        ("-7 % 3", "2"),
        ("5.5 % 2", "1.5"),
        ("27 ** (1 / 3)", "3"),
        ("2 ** 0.5", "1.4142135623730951"),
        ("2 ** 0.5 ** 2", "2"),
        ("2 ** 100", "1267650600228229401496703205376"),
        ("-1 ** (10 ** 3000)", "1"),
        ("\t1 +\r\n2 ", "3"),
        pytest.param("+".join(["1"] * 20_000), "20000", id="long"),
        pytest.param("(" * 150 + "4" + ")" * 150, "4", id="deep"),
    ],
)
def test_it_works_left_to_right_and_exactly(expression, printed):
    assert json.dumps(evaluate(expr=expression)) == f'{{"value": {printed}}}'


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("0.1 ** 10", "0.0000000001"),
        ("1 + 0.00000000000000000001", "1.00000000000000000001"),
        ("10 ** 20 + 0.5", "100000000000000000000.5"),
        ("10 ** 20 / 3", "33333333333333333333.33333333333333333"),
        ("1 / 300000", "0.00000333333333333333333"),
        pytest.param("10 ** 400 + 0.25", "1" + "0" * 400 + ".25", id="beyond a float"),
    ],
)
def test_digits_that_a_json_number_would_spoil_come_as_text_too(expression, text):
    result = evaluate(expression=expression)
    assert result["value_text"] == text
    assert abs(Fraction(result["value"]) / Fraction(text) - 1) < 1e-15


@pytest.mark.parametrize(
    "expression",
    ["2 + *", "4 + 2   5", "", "()", "2(3)", "2 * * 3", "2 // 3", "1.2.3", "5 %", "len('a')", "²"],
)
def test_bad_syntax_is_quoted_back(expression):
    assert evaluate(expression) == {"error": f"Syntax error in expression: {expression}"}


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("(1 + 2", "Unbalanced parentheses"),
        ("1 + 2)", "Unbalanced parentheses"),
        ("1 / (2 - 2)", "Division by zero"),
        ("1 % 0", "Division by zero"),
        ("0 %% 5", "Division by zero"),
        ("0 ** -0.5", "Division by zero"),
        ("-8 ** 0.5", "negative number"),
        ("9 ** (9 ** (9 ** 9))", "4,000 digits"),
        ("0.5 ** 99999999999.5", "4,000 digits"),
        ("10 ** 3999 * 10", "4,000 digits"),
        pytest.param("9" * 5000, "4,000 digits", id="long number"),
        pytest.param("(" * 5000 + "1" + ")" * 5000, "200 deep", id="deep"),
        pytest.param("1+" * 60_000 + "1", "100,000 characters", id="long"),
    ],
)
def test_what_cannot_be_worked_out_gets_a_short_error(expression, cause):
    error = evaluate(expression)["error"]
    assert cause in error
    assert len(error) < 300


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "%%": lambda a, b: 100 * b / a,
}


@st.composite
def chains(draw, operands):
    """Text in parentheses, and the value that it must have."""
    text, value = draw(operands)
    for symbol, (more, right) in draw(st.lists(st.tuples(st.sampled_from([*OPERATORS]), operands))):
        if value and right:
            text, value = f"{text} {symbol}{more}", OPERATORS[symbol](value, right)
    return f"({text})", value


numbers = st.decimals(-999, 999, places=2).map(lambda number: (str(number), Fraction(number)))


@given(st.recursive(numbers, chains, max_leaves=12))
def test_any_sound_expression_has_the_value_of_its_fold(case):
    text, expected = case
    value = evaluate(text)["value"]
    assert value == (expected if expected.denominator == 1 else float(expected))
    assert isinstance(value, int) == (expected.denominator == 1)


PIECES = [*OPERATORS, "**", "(", ")", " ", ".", "0", "1", "0.5", "999", "e", "\ud800"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_a_json_number_or_an_error(text):
    result = json.loads(json.dumps(evaluate(text), allow_nan=False))
    assert list(result) == ["error"] or isinstance(result["value"], int | float)
