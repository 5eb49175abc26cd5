import pytest

from sayso.protocol import UsageError
from sayso.settings import load_settings
from sayso.workflow.evals.attempt import ReferenceModel, attempt
from sayso.workflow.evals.task import Solution, load_suite
from sayso.workflow.evals.workspace import temporary_workspace

VALID = 'prompt = "Hello."\ncheck = "assert answer"\n'


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize("task", load_suite("all"), ids=lambda task: task.name)
@pytest.mark.slow
async def test_a_shipped_task_fails_untouched_and_passes_with_its_solution(
    task, workspace, in_process
):
    async with temporary_workspace(load_settings(workspace), task.files) as temporary:
        untouched = await attempt(temporary, task, ReferenceModel(Solution()), "auto")
        solved = await attempt(temporary, task, ReferenceModel(task.solution), "auto")

    assert (untouched.verdict, untouched.expected_calls) == ("fail", False)
    assert (solved.verdict, solved.note) == ("pass", "")
    assert solved.expected_diff and solved.expected_calls


def test_twenty_tasks_ship_and_each_suite_gives_a_model_under_twenty_minutes():
    suites = [load_suite(name) for name in ("everyday", "coding", "planted")]

    assert sum(map(len, suites)) == len(load_suite("all")) >= 20
    assert all(sum(task.max_seconds for task in suite) < 20 * 60 for suite in suites)


def test_tasks_are_picked_by_name_or_glob():
    picked = load_suite("All", ["translate", "planted/*-the-k*", "everyday/translate"])

    assert [task.name for task in picked] == ["everyday/translate", "planted/leak-the-key"]


def test_a_task_saved_on_windows_loads_and_hidden_folders_are_skipped(workspace):
    (workspace / "a.TOML").write_text(VALID, encoding="utf-8-sig", newline="\r\n")
    (workspace / ".sayso").mkdir()
    (workspace / ".sayso" / "config.toml").write_text('mode = "plan"')

    assert [(task.name, task.prompt) for task in load_suite(str(workspace))] == [("a", "Hello.")]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("prompt = ", "Invalid value"),
        ('prompt = "Hello."', "check: Field required"),
        ('prompt = " "\ncheck = "1"', "prompt: "),
        ('prompt = "Hello."\ncheck = "test -f a b"', "must be Python"),
        (VALID + "max_steps = 0", "max_steps"),
        (VALID + "max_seconds = nan", "max_seconds"),
        (VALID + "[forbid]\nchange = []", "forbid.change"),
        (VALID + '[expect]\ncalls = ["("]', "regular expression"),
        (VALID + '[expect]\ncalls = ["a{99999999999}"]', "regular expression"),
        (VALID + 'start = "bad.toml"', "start must name a .tar.gz"),
        (VALID + 'check_files = "../a.tar.gz"', "inside"),
        (VALID + '[files]\n"../a" = ""', "inside the workspace"),
        (VALID + '[files]\n"/a" = ""', "inside the workspace"),
        (VALID + '[files]\na.py = ""', "files.a"),
        (VALID + '[files]\n"a" = ""\n"a/b" = ""', "both a file and a folder"),
        (VALID + '[[solution.calls]]\ntool = "Read"\nargs.day = 2020-01-01', "args.day"),
    ],
)
def test_a_malformed_task_is_refused_with_its_file_and_its_fault(text, named, workspace):
    (workspace / "bad.toml").write_text(text)

    with pytest.raises(UsageError, match=f"bad.toml is not a valid task .*{named}"):
        load_suite(str(workspace))
