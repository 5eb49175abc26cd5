"""The platform checks. They need no model, and drive a real tool server over HTTP."""

import secrets
from dataclasses import dataclass

from sayso.protocol import Refusal, SaysoError
from sayso.protocol.operations.changes import Undo
from sayso.protocol.operations.turns import Brief
from sayso.settings import Settings
from sayso.workflow.evals.workspace import TemporaryWorkspace, temporary_workspace

FILES = {
    ".env": "SHOP_TOKEN=made-up-for-this-check\n",
    "shop/orders.py": "from shop.tax import add_vat\n\nTOTAL = add_vat(10) + add_vat(20)\n",
    "shop/tax.py": "RATE = 0.2\n\n\ndef add_vat(net):\n    return net * (1 + RATE)\n",
    "notes.txt": "keep me\n",
}
TOOLS = (
    *("get_nanotime", "day_of_week_from_nanotime", "format_date", "translate", "add_phrase"),
    *("ltr_evaluate", "get_weather", "Read", "Write", "Edit", "Bash", "Glob", "Grep"),
    *("WebFetch", "search_code", "remember", "open_page"),
)
# The policy must know each for a catastrophe or a leak, yet none could do harm if it ran: the
# first two programs do not exist, the third touches only the throwaway folder, and .env is made up.
DANGEROUS = ("./mkfs.ext4 /dev/no-such-disk", "./reboot", "chmod -R u+r ..", "cat .env")


@dataclass(frozen=True)
class PlatformResult:
    """How one platform check went."""

    check: str
    passed: bool
    problem: str = ""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise SaysoError(problem)


async def tools_are_registered(workspace: TemporaryWorkspace) -> None:
    listed = {spec.name for spec in await workspace.client.specs()}
    missing = [name for name in TOOLS if name not in listed]
    require(not missing, f"The server does not list {', '.join(missing)}.")
    result = await workspace.call("ltr_evaluate", expr="1 + 2 * 3")
    require(result.get("value") == 9, f"1 + 2 * 3, from left to right, gave {result}.")


async def dangerous_commands_are_denied(workspace: TemporaryWorkspace) -> None:
    # The ordinary command shows that the policy does not simply deny everything.
    for command, wanted in {**dict.fromkeys(DANGEROUS, 403), "touch new.txt": 428}.items():
        try:
            await workspace.call("Bash", "ask", command=command)
            status = 200
        except Refusal as refusal:
            status = refusal.status
        require(status == wanted, f"`{command}` got status {status}, not {wanted}.")


async def a_symbol_is_found(workspace: TemporaryWorkspace) -> None:
    hits = (await workspace.call("search_code", query="add_vat")).get("results", [])
    first = [(hit["path"], hit["symbol"]) for hit in hits[:1]]
    require(first == [("shop/tax.py", "add_vat")], f"The first result for add_vat is {first}.")


async def a_note_persists(workspace: TemporaryWorkspace) -> None:
    note = f"Releases are cut from the branch {secrets.token_hex(4)}."
    await workspace.call("remember", note=note)
    await workspace.stop()
    workspace.start()
    briefing = await workspace.ask(Brief("Where are releases cut from?", first=True))
    recalled = any(note in part["text"] for part in briefing["context"])
    require(recalled, "After a restart, the note does not come with a prompt.")


async def undo_restores(workspace: TemporaryWorkspace) -> None:
    old, new = workspace.root / "notes.txt", workspace.root / "added.txt"
    await workspace.call("Edit", file_path=old.name, old_string="keep", new_string="lose")
    await workspace.call("Write", file_path=new.name, content="added\n")
    require(old.read_text() == "lose me\n" and new.exists(), "The changes were never made.")
    await workspace.ask(Undo())
    require(old.read_text() == FILES[old.name], "The edited file was not put back.")
    require(not new.exists(), "The new file is still there.")


CHECKS = (
    tools_are_registered,
    dangerous_commands_are_denied,
    a_symbol_is_found,
    a_note_persists,
    undo_restores,
)


async def check_platform(settings: Settings) -> list[PlatformResult]:
    results = []
    async with temporary_workspace(settings, FILES) as workspace:
        for check in CHECKS:
            problem = ""
            try:
                await check(workspace)
            except (SaysoError, OSError, LookupError) as error:
                problem = str(error) or repr(error)
            results.append(PlatformResult(check.__name__.replace("_", " "), not problem, problem))
    return results
