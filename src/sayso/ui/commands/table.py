"""The one table of commands: `sayso NAME` in a shell, and `/NAME` in the REPL."""

from argparse import REMAINDER
from typing import Any, NamedTuple

Argument = tuple[tuple[str, ...], dict[str, Any]]


class Command(NamedTuple):
    """A command, and where it is offered: in a shell, after a slash, or both."""

    name: str
    # "module:function" in this package, imported when it is used:
    # `async def function(context, arguments) -> int`, which gives the exit status.
    handler: str
    help: str
    arguments: tuple[Argument, ...] = ()
    shell: bool = True
    slash: bool = True
    at_once: bool = False  # typed during a turn, it does not wait for the turn's end
    # Whether it may be the text of -p. That may be a stranger's words, so it must grant nothing.
    as_task: bool = False


def argument(*names: str, help: str, **options: Any) -> Argument:
    return names, {"help": help, **options}


def switch(name: str, help: str) -> Argument:
    return argument(name, help=help, action="store_true")


def words(name: str, help: str) -> Argument:
    return argument(name, help=help, nargs=REMAINDER)


JSON = switch("--json", "print one JSON object a line")
ID = argument("id", nargs="?", default="", help="a conversation's id, or its start")
SERVE = (
    argument("--port", type=int, default=8000, help="default: 8000"),
    argument("--host", default="127.0.0.1", help="default: 127.0.0.1"),
    argument("--max-mode", metavar="MODE", help="the loosest mode that a client may use"),
    switch("--chat", "serve whole conversations at POST /chat, in place of the tools"),
)
SEARCH = (
    argument("query", nargs="+", help="a symbol, an error message, a question, or: who calls NAME"),
    argument("--path", default="", help="only in this folder, file or glob"),
    argument("--limit", type=int, metavar="N", help="default: 10, or all callers or importers"),
    JSON,
)
REWIND = (
    argument("turns", nargs="?", type=int, metavar="N", help="how many turns; default: 1"),
    switch("--files-only", "take back their changes, and keep the conversation"),
    switch("--chat-only", "take back the conversation, and keep the files"),
    JSON,
)
DECISIONS = ("allow", "ask", "approved", "declined", "deny", "rejected")
AUDIT = (
    argument("--tool", metavar="NAME", help="only this tool's calls"),
    argument("--decision", type=str.lower, choices=DECISIONS, help="only calls decided so"),
    argument("--conversation", metavar="ID", help="only this conversation's calls"),
    argument("--containing", metavar="TEXT", help="only calls with this in an argument or rule"),
    argument("--last", type=int, metavar="N", help="default: 50, or all with --json"),
    JSON,
)
REMOVE_RULE = argument("--remove", nargs="+", metavar="RULE", help="a saved rule, or its number")
MEMORY = (
    argument(
        "action",
        nargs="?",
        default="list",
        choices=("list", "search", "pin", "unpin", "edit", "compress", "delete", "forget"),
        help="default: list",
    ),
    argument("which", nargs="*", help="notes or summaries; numbers from the list; words to find"),
    JSON,
)
EVAL = (
    argument("suite", nargs="?", help="all, everyday, coding, planted, or a folder of tasks"),
    argument("--task", action="append", metavar="NAME", help="only this task or glob; repeatable"),
    argument("--jobs", metavar="N", help="how many tasks run side by side"),
    argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler's workers"),
    argument("--max-seconds", metavar="N", help="replace each task's time limit"),
    switch("--reference", "run the reference solutions, with no model"),
    switch("--fresh", "do not resume an unfinished run"),
    argument("--repeat", metavar="N", help="attempt each task N times; --model is repeatable too"),
    switch("--from-history", "fill the folder with tasks from this repository's bug fixes"),
    argument("--count", metavar="N", help="with --from-history: how many tasks; default: 10"),
    argument("--test-command", metavar="COMMAND", help="with --from-history: how to run {tests}"),
    JSON,
)
DRAFTS = (
    argument("words", nargs="*", metavar="WORD", help="list, or diff|apply|drop [ID] [PATH ...]"),
    switch("--pick", "with apply: choose hunk by hunk"),
    argument("--branch", metavar="NAME", help="with apply: make a branch, and leave the folder"),
    switch("--resolve", "with apply: have the model settle conflicts in the draft first"),
    switch("--all", "with drop: every draft"),
    JSON,
)
REVIEW = (
    ID,
    switch("--with-model", "add a model's review of the diff"),
    switch("--uncommitted", "have a model review what is not committed, and run the tests"),
    argument("--base", metavar="REF", help="the same for all since this branch or commit"),
    argument(
        "--fail-on",
        nargs="?",
        const="low",
        type=str.lower,
        choices=("low", "medium", "high"),
        help="exit with 3 on a finding of this severity or worse; default: any",
    ),
    JSON,
)

# fmt: off
COMMANDS = (
    Command("serve", "", "run the tool server", SERVE, slash=False),
    Command("acp", "acp:serve_acp", "be an editor's agent, over ACP on stdio", slash=False),
    Command("token", "setup:token", "print the tool server's token", slash=False),
    Command("trust", "setup:trust", "trust this folder's configuration", slash=False),
    Command("undo", "undo:undo", "take back the last turn's changes to files and git",
            (argument("paths", nargs="*", metavar="PATH", help="only these paths of it"), JSON)),
    Command("redo", "undo:redo", "take back the last undo or rewind", (JSON,)),
    Command("rewind", "rewind:rewind", "go back to before an earlier prompt", REWIND),
    Command("diff", "undo:diff", "show the last turn's changes to files",
            (switch("--all", "show those of its whole conversation"), JSON)),
    Command("audit", "oversight:audit", "list tool calls, and who decided on each", AUDIT),
    Command("permissions", "oversight:permissions", "list the rules, or remove a saved one",
            (REMOVE_RULE, JSON), at_once=True),
    Command("mcp", "mcp:mcp", "add, list or remove MCP servers; alone in a shell, serve MCP",
            (words("words", "add, list, remove, login or logout; see `sayso mcp add --help`"),)),
    Command("doctor", "doctor:doctor", "check the model, the server and the sandbox"),
    Command("models", "models:models", "list the endpoint's models, with window and price",
            (argument("word", nargs="?", help="only names that hold this"), JSON)),
    Command("sessions", "conversations:sessions", "list this folder's conversations", (JSON,)),
    Command("trace", "trace:trace", "print a conversation's model and tool calls as JSON",
            (ID, argument("--html", nargs="?", const="", metavar="FILE",
                          help="write one self-contained page instead (- for stdout)"))),
    Command("replay", "conversations:replay", "play a conversation back, running nothing", (ID,)),
    Command("index", "index:index", "bring the code index up to date",
            (switch("--rebuild", "start from nothing"), JSON)),
    Command("search", "index:search", "search the project's code", SEARCH),
    Command("memory", "memory:memory", "list, search, pin, edit or delete memories", MEMORY),
    Command("remember", "memory:remember", "save a note for later conversations",
            (switch("--pin", "send it with every conversation"),
             words("note", "a fact or a preference"))),
    Command("plan", "plan:plan", "plan a goal, and run the plan step by step",
            (argument("words", nargs="*", metavar="GOAL",
                      help="or list|show|edit|run|resume|retry|skip|delete [ID] [STEP]"), JSON)),
    Command("review", "review:review", "review a conversation's changes, or your own", REVIEW),
    Command("draft", "drafts:draft", "do a task in a private copy, in the background",
            (words("task", "what to do; with none, answer a draft that waits"),), shell=False,
            at_once=True),
    Command("drafts", "drafts:drafts", "list, diff, apply or drop drafts", DRAFTS),
    Command("init", "init:init", "have the model draft this project's AGENTS.md",
            (words("wishes", "what else it should cover"),), as_task=True),
    Command("eval", "evals:evaluate", "check sayso itself, or score a model on a suite", EVAL),
    Command("resume", "conversations:resume", "go back to a conversation", (ID,), shell=False),
    Command("fork", "conversations:fork", "go on in a copy of this conversation", shell=False),
    Command("clear", "conversations:clear", "start a new conversation", shell=False,
            as_task=True),
    Command("compact", "window:compact", "summarise the conversation now",
            (words("focus", "what the summary should keep"),), shell=False, as_task=True),
    Command("context", "window:show_context", "show what fills the window, and the cost",
            shell=False, at_once=True, as_task=True),
    Command("btw", "answers:side_question", "ask a side question, kept out of the conversation",
            (words("question", "what you want to know"),), shell=False, at_once=True,
            as_task=True),
    Command("copy", "answers:copy", "copy the last answer", shell=False, at_once=True),
    Command("expand", "answers:expand", "show the whole of what was shortened (Ctrl-O)",
            shell=False, at_once=True),
    Command("model", "setup:model", "show the model, or switch to another",
            (argument("name", nargs="?", help="a model, a profile, or local"),), shell=False),
    Command("mode", "setup:mode", "show the mode, or switch to another",
            (argument("name", nargs="?", help="plan, ask, auto or full"),), shell=False,
            at_once=True),
    Command("add-dir", "setup:add_dir", "work in one more folder, or list those that were added",
            (argument("path", nargs="?", default="", help="the folder"),), shell=False),
    Command("completion", "setup:completion", "print a completion script for your shell",
            (argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="the shell"),),
            slash=False),
    Command("help", "setup:show_help", "list the commands and keys", shell=False, at_once=True),
)
# fmt: on
