"""Arithmetic in which every operator has the same rank. Numbers are exact fractions."""

import math
import operator
import re
import sys
from decimal import Context, Decimal
from fractions import Fraction
from typing import Annotated

from pydantic import AliasChoices, Field

from sayso.protocol import Example, Json
from sayso.workspace.call import ToolError
from sayso.workspace.tool import Guide

MAX_LENGTH = 100_000
MAX_NESTING = 200
MAX_DIGITS = 4000  # Python neither prints nor parses an integer of over 4,300
TOO_LARGE = 10**MAX_DIGITS
FLOAT_DIGITS = 17
ROOT_DIGITS = 50  # a fractional power is worked out to this many digits,
TRUSTED_DIGITS = 30  # of which these count, so that 2 ** 0.5 ** 2 is 2

NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
TOKEN = re.compile(rf"{NUMBER.pattern}|\*\*|%%|\S")

EVALUATE = Guide(
    (
        Example("Work out 7 + 1 * 5 strictly left to right.", {"expr": "7 + 1 * 5"}),
        Example("Ignoring precedence, what is 9 - 3 / (1 + 1)?", {"expr": "9 - 3 / (1 + 1)"}),
    ),
    returns=("value",),
)


def evaluate(
    expr: Annotated[str, Field(validation_alias=AliasChoices("expr", "expression"))],
) -> Json:
    """Evaluate + - * / ** % %% strictly left to right, parentheses first. It ignores precedence,
    so it is not for ordinary sums. a %% b is b as a percentage of a."""
    if len(expr) > MAX_LENGTH:
        raise ToolError(f"The expression is over {MAX_LENGTH:,} characters. Split it up.")
    evaluation = _Evaluation(expr)
    try:
        number = evaluation.chain(depth=0)
    except ZeroDivisionError:
        raise evaluation.error("Division by zero") from None
    except OverflowError:
        raise evaluation.error(f"A number needs over {MAX_DIGITS:,} digits") from None
    return _as_result(number, evaluation.exact)


class _Evaluation:
    """Works out one expression as it reads its tokens."""

    def __init__(self, expression: str) -> None:
        self.expression = expression.strip()
        self.exact = True
        self._tokens = iter(TOKEN.findall(expression))
        self._operators = {
            "+": operator.add,
            "-": operator.sub,
            "*": operator.mul,
            "/": operator.truediv,
            "%": operator.mod,
            "%%": lambda whole, part: part / whole * 100,
            "**": self._power,
        }

    def error(self, fault: str) -> ToolError:
        cut = "…" if len(self.expression) > 200 else ""
        return ToolError(f"{fault} in expression: {self.expression:.200}{cut}")

    def chain(self, depth: int) -> Fraction:
        """Operands with operators between them, up to a closing parenthesis or the end."""
        if depth > MAX_NESTING:
            raise self.error(f"Parentheses nest over {MAX_NESTING} deep")
        value = self._operand(depth)
        while (token := next(self._tokens, "")) in self._operators:
            value = _bounded(self._operators[token](value, self._operand(depth)))
        if token != (")" if depth else ""):
            raise self.error("Unbalanced parentheses" if token in ("", ")") else "Syntax error")
        return value

    def _operand(self, depth: int) -> Fraction:
        sign = 1
        while (token := next(self._tokens, "")) in ("+", "-"):
            sign *= -1 if token == "-" else 1
        if token == "(":
            return sign * self.chain(depth + 1)
        if not NUMBER.fullmatch(token):
            raise self.error("Syntax error")
        if len(token) > MAX_DIGITS:
            raise OverflowError
        return sign * Fraction(token)

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        size = max(abs(base.numerator), base.denominator)
        if size > 1 and abs(exponent) > MAX_DIGITS / math.log10(size):
            raise OverflowError  # known before the work is done
        if exponent.denominator == 1 or base == 0:
            return base**exponent.numerator
        if base < 0:
            raise self.error("A negative number has no fractional power")
        self.exact = False
        operands = _decimal(base, 2 * ROOT_DIGITS), _decimal(exponent, 2 * ROOT_DIGITS)
        return Fraction(Context(prec=ROOT_DIGITS).power(*operands))


def _bounded(number: Fraction) -> Fraction:
    if max(abs(number.numerator), number.denominator) >= TOO_LARGE:
        raise OverflowError
    return number


def _decimal(number: Fraction, digits: int) -> Decimal:
    return Context(prec=digits).divide(number.numerator, number.denominator)


def _as_result(number: Fraction, exact: bool) -> Json:
    """`value` is a JSON number. Where it would print badly, `value_text` has the digits."""
    if not exact:
        number = Fraction(_decimal(number, TRUSTED_DIGITS))
    if number.denominator == 1:
        return {"value": number.numerator}
    value = float(number) if abs(number) < sys.float_info.max else round(number)
    places = number.denominator.bit_length()  # a decimal that ends, ends within this many
    whole_digits = len(str(abs(int(number))))
    if exact and 10**places % number.denominator == 0:
        text = f"{_decimal(number, whole_digits + places):f}"
    elif "e" in str(value) or value == round(value):
        text = f"{_decimal(number, whole_digits + FLOAT_DIGITS):f}"
    else:
        text = str(value)
    return {"value": value} if text == str(value) else {"value": value, "value_text": text}
