"""How a step, the memory, the log and a resume grow, up to 2,000 steps with no compaction.

uv run python benchmarks/long_conversation.py
"""

from statistics import median

from runs import project, read_step, run, sayso


def main() -> None:
    print(
        f"{'steps':>6}{'step, ms':>10}{'request, KB':>13}{'memory, MiB':>13}{'log, KB':>9}", end=""
    )
    print(f"{'resume, ms':>12}{'cold, ms':>10}{'ratio':>7}")
    for steps in (200, 1000, 2000):
        with project() as folder:
            long = run(sayso(), folder, steps, read_step)
            [log] = (folder / "home").glob("workspaces/*/conversations/*.jsonl")
            log_kb = log.stat().st_size / 1000
            resume, cold = (
                median(run(launch, folder, 0, read_step).first_request_ms for _ in range(3))
                for launch in (sayso("-r", log.stem), sayso())
            )
        print(
            f"{steps:>6}{long.step_ms(steps - 50):>10.1f}{long.sizes[-1] / 1000:>13.0f}"
            f"{long.peak_mib:>13.0f}{log_kb:>9.0f}{resume:>12.0f}{cold:>10.0f}{resume / cold:>7.2f}"
        )


if __name__ == "__main__":
    main()
