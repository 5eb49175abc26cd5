"""The shell."""

import asyncio
from subprocess import DEVNULL, PIPE

from sayso.protocol import Example, Json
from sayso.runtime.call import Call, ToolError
from sayso.runtime.sandbox import Sandbox
from sayso.runtime.tool import Guide

BASH = Guide(
    (Example("Which folder are we in?", {"command": "pwd"}),),
    returns=("stdout", "stderr", "exit_code"),
)


async def bash(
    call: Call,
    command: str,
    description: str = "",
    run_in_background: bool = False,
    timeout: int = 120_000,
    outside_sandbox: bool = False,
) -> Json:
    """Run a bash command in the workspace."""
    program = ["bash", "-c", command]
    if call.fence != "none":
        sandbox = call.workspace.part(Sandbox)
        if sandbox.problem:
            raise ToolError(sandbox.problem)
        program = sandbox.wrapper(call.fence) + program
    process = await asyncio.create_subprocess_exec(
        *program, cwd=call.workspace.root, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    try:
        streams = await asyncio.wait_for(process.communicate(), timeout / 1000)
    except TimeoutError:
        raise ToolError(f"Timed out after {timeout} ms.") from None
    finally:
        if process.returncode is None:
            process.kill()
    stdout, stderr = (stream.decode(errors="replace") for stream in streams)
    await call.output(stdout + stderr)
    return {"stdout": stdout, "stderr": stderr, "exit_code": process.returncode}
