"""Mends the words of a command line, where other agents' habits differ from argparse's."""

import re

RULE = re.compile(r"mcp__[\w*-]+|[A-Z][A-Za-z]+(\(.*\))?", re.DOTALL)
# The flags that take several values, and what a further value looks like.
LIST_FLAGS = dict.fromkeys(("--allowedTools", "--disallowedTools", "--tools"), RULE)
LIST_FLAGS |= dict.fromkeys(("--allowed-tools", "--disallowed-tools"), RULE)
LIST_FLAGS["--mcp-config"] = re.compile(r"\S+\.json|\{.*\}", re.DOTALL)
NEGATIVE_NUMBER = re.compile(r"-[\d(.]")


def normalised(words: list[str]) -> list[str]:
    """Repeat a list's flag before each further value, and keep `-p -5+3` from being a flag."""
    result: list[str] = []
    for word in words:
        further_value = LIST_FLAGS.get(result[-2]) if len(result) >= 2 else None
        if further_value and further_value.fullmatch(word):
            result.append(result[-2])
        elif result and result[-1] in ("-p", "--print") and NEGATIVE_NUMBER.match(word):
            word = f" {word}"
        result.append(word)
    return result


def split_rules(text: str) -> list[str]:
    """Commas and spaces divide rules, except inside parentheses."""
    rules, depth = [""], 0
    for piece in re.split(r"( ?\(|\)|[,\s]+)", text):
        depth += piece.count("(") - piece.count(")")
        if depth < 0:  # one rule, such as Bash(echo :-\) *)
            return [text]
        if not depth and re.fullmatch(r"[,\s]+", piece):
            rules.append("")
        else:
            rules[-1] += piece
    return [rule for rule in rules if rule]
