"""A hook sees a patch as a Write or an Edit. This makes a patch again of what it sends back."""

from sayso.protocol import Json, Refusal

EDIT_FIELDS = ("old_string", "new_string")
PLAIN_FIELDS = (*EDIT_FIELDS, "content", "replace_all")


def updated_patch(shown: Json, updated: Json, hook: str) -> Json:
    """`shown` is the hook's `tool_input`, and `updated` its `updatedInput`."""
    wanted = shown | updated
    patch = {name: value for name, value in wanted.items() if name not in PLAIN_FIELDS}
    changed = [name for name in PLAIN_FIELDS if (wanted.get(name) or "") != shown.get(name, "")]
    if not changed:
        return patch
    is_text = all(name in shown and isinstance(wanted[name], str) for name in changed)
    if is_text and patch.get("diff") == shown.get("diff") and (diff := _diff_for(shown, wanted)):
        return patch | {"diff": diff}
    raise Refusal(
        400,
        f"The updatedInput of {hook} changes {' and '.join(changed)} in a way that does not fit "
        "this patch, so nothing ran. Make the change with Edit or Write.",
    )


def _diff_for(shown: Json, wanted: Json) -> str:
    if "content" in shown:
        return _signed("+", wanted["content"].removesuffix("\n").split("\n"))
    lines = [line or " " for line in str(shown.get("diff", "")).rstrip("\n").split("\n")]
    body = [index for index, line in enumerate(lines) if line[:1] in (" ", "-", "+")]
    if not body:
        return ""
    old, new = _lines(wanted["old_string"]), _lines(wanted["new_string"])
    first, last = body[0], body[-1]
    if not any(line.startswith("@@") for line in lines[first:last]):  # one hunk
        lines[first : last + 1] = [_hunk(old, new)]
        return "\n".join(lines)
    # The texts join several hunks, so only a line's number tells which one it belongs to.
    if any(wanted[name].count("\n") != shown[name].count("\n") for name in EDIT_FIELDS):
        return ""
    olds, news = iter(old), iter(new)
    for index in body:
        sign = lines[index][0]
        lines[index] = _hunk(
            [] if sign == "+" else [next(olds, "")], [] if sign == "-" else [next(news, "")]
        )
    return "\n".join(lines)


def _hunk(old: list[str], new: list[str]) -> str:
    """Lines that stay are context, so they keep their bytes."""
    from difflib import SequenceMatcher

    parts = []
    opcodes = SequenceMatcher(None, old, new).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in opcodes:
        if tag == "equal":
            parts.append(_signed(" ", old[old_start:old_end]))
        else:
            parts += _signed("-", old[old_start:old_end]), _signed("+", new[new_start:new_end])
    return "\n".join(filter(None, parts))


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _signed(sign: str, lines: list[str]) -> str:
    return "\n".join(sign + line for line in lines)
