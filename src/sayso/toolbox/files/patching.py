"""apply_patch, the edit tool that OpenAI's models are trained on."""

from typing import Literal

from sayso.protocol import Example, Json
from sayso.protocol.builtin_calls import EDIT, WRITE, BuiltinCall
from sayso.toolbox.files import editing
from sayso.toolbox.files.access import PathArgument, TextArgument
from sayso.toolbox.files.changes import EditedFile
from sayso.toolbox.files.encodings import require_text
from sayso.toolbox.files.hunks import new_file_text, patched
from sayso.workspace.call import Call, Proposal
from sayso.workspace.tool import Guide

PATCH = Guide(
    (
        Example(
            "Create sayso-patched.txt with a patch.",
            {"operation": "create_file", "file_path": "sayso-patched.txt", "diff": "+milk\n"},
        ),
    ),
    returns=("file_path", "diff"),
)


def apply_patch(
    call: Call,
    operation: Literal["create_file", "update_file", "delete_file"],
    file_path: PathArgument,
    diff: TextArgument = "",
) -> Proposal:
    """Change one file with a V4A diff: hunks that start with @@, whose lines start with a space,
    - or +. It applies whole, or not at all.
    """
    if operation == "create_file":
        return editing.write(call, file_path, new_file_text(diff))
    target = EditedFile(call, file_path)
    if operation == "delete_file":
        return target.propose_deleting()
    require_text(target.require(), target.shown)
    return target.propose(patched(target.stored, diff))


def as_plain_edit(arguments: Json) -> BuiltinCall:
    """The Write or Edit that a patch amounts to, for rules and hooks that know only those."""
    lines = str(arguments.get("diff", "")).rstrip("\n").split("\n")
    old, new = (
        "\n".join(line[1:] for line in lines if line[:1] in ("", " ", sign)) for sign in "-+"
    )
    if arguments.get("operation") == "create_file":
        return BuiltinCall(WRITE, arguments | {"content": new and f"{new}\n"})
    return BuiltinCall(EDIT, arguments | {"old_string": old, "new_string": new})
