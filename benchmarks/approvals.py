"""How often ordinary coding work asks for approval. The commands are judged, never run.

    python benchmarks/approvals.py

A model wrote the 100 commands and labelled each with what it needs, so they show how the policy
treats common forms, and are no sample of real use. The exit status is 1 if a read asks, or if
`auto` asks about anything but the network, a write outside the workspace or a change to .git.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sayso.policy.policy import Policy
from sayso.protocol import Caller, Mode
from sayso.sandbox.sandbox import Sandbox
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.workspace import Workspace

COMMANDS = {
    "reads": r"""
        ls -la
        ls src/*.py | wc -l
        pwd
        tree -L 2 -I node_modules
        cat package.json | jq '.scripts'
        head -n 40 README.md
        tail -n 100 logs/app.log | grep -i error
        sed -n '120,180p' src/app.py
        nl -ba src/app.py | sed -n '1,60p'
        wc -l $(git ls-files '*.py') | sort -n | tail
        grep -rn "TODO" src --include='*.py'
        rg -n 'def \w+_handler' -t py
        rg --files | head -50
        find . -name '*.test.ts' -not -path './node_modules/*'
        find src -type f | xargs wc -l
        awk -F, '{print $2}' data.csv | sort | uniq -c
        cut -d: -f1 errors.txt | sort -u
        diff -u old.txt new.txt
        du -sh * | sort -h
        file build/app && stat build/app
        which python node
        python --version
        env | grep -i python
        ps aux | grep uvicorn
        test -f pyproject.toml && echo yes || echo no
        for f in docs/*.md; do echo "== $f"; head -3 "$f"; done
        cd frontend && cat tsconfig.json
        git status --short
        git diff
        git diff --stat main...HEAD
        git log --oneline -n 20 -- src/
        git show HEAD~1:src/app.py | head -80
        git blame -L 10,30 src/app.py
        git branch -a
        git remote -v
        git stash list
        git rev-parse --abbrev-ref HEAD
        git grep -n "parse_args"
    """,
    "workspace": r"""
        pytest -q
        python -m pytest tests/test_api.py::test_login -x 2>&1 | tail -30
        uv run pytest -k "not slow"
        PYTHONPATH=src python scripts/report.py --dry-run
        python -c "import app; print(app.__version__)"
        source .venv/bin/activate && mypy src
        python3 -m venv .venv
        ruff check --fix . && ruff format .
        coverage run -m pytest && coverage report
        python manage.py migrate
        npm test -- --watch=false
        npm run build
        npx tsc --noEmit
        npx eslint src --fix
        node scripts/seed.js
        cargo test --workspace
        cargo clippy -- -D warnings
        go test ./...
        gofmt -w .
        make -j"$(nproc)"
        cmake -S . -B build && cmake --build build
        gcc -Wall -o main main.c && ./main
        ./gradlew test
        bash scripts/check.sh
        timeout 60 ./run_tests.sh > /tmp/out.log 2>&1
        mkdir -p src/utils && touch src/utils/__init__.py
        mv src/old.py src/new.py
        cp config.example.yaml config.yaml
        rm -rf build dist *.egg-info
        find . -name __pycache__ -type d -exec rm -r {} +
        chmod +x scripts/deploy.sh
        sed -i 's/old_name/new_name/g' src/*.py
        grep -rl old_name src | xargs sed -i 's/old_name/new_name/g'
        echo "dist/" >> .gitignore
        tar czf release.tgz dist
        sqlite3 app.db '.schema users'
        for i in 1 2 3; do pytest -q tests/test_flaky.py || break; done
        uvicorn app:app --port 8001 & sleep 2; curl -s localhost:8001/health
        curl -s -X POST http://127.0.0.1:3000/items -d '{"a": 1}' | jq .
        git diff > changes.patch
    """,
    "git": r"""
        git add -A
        git commit -m "Fix the login redirect"
        git checkout -b fix/login
        git switch main
        git stash
        git restore src/app.py
        git rebase main
        git reset --soft HEAD~1
        git mv docs/a.md docs/b.md
    """,
    "install": r"""
        pip install -r requirements.txt
        uv add httpx
        npm install
        cargo add serde
        go mod tidy
    """,
    "outside": r"""
        git pull --rebase
        git push -u origin HEAD
        gh pr create --fill
        curl -fsSL https://example.com/schema.json -o schema.json
        docker compose up -d
        sudo apt-get install -y libpq-dev
        cp build/tool ~/.local/bin/
        echo 'export EDITOR=vim' >> ~/.bashrc
    """,
}
MAY_ASK = {"ask": ("workspace", "git", "install", "outside"), "auto": ("outside",)}


def measure(policy: Policy) -> int:
    seconds: list[float] = []

    def asks(line: str, mode: Mode) -> bool:
        started = time.perf_counter()
        verdict = policy.judge("Bash", TOOL_REGISTRY["Bash"], {"command": line}, Caller(mode=mode))
        seconds.append(time.perf_counter() - started)
        return verdict.effect != "allow"

    surprises, rows = [], []
    for label, text in COMMANDS.items():
        lines = [line.strip() for line in text.strip().splitlines()]
        asking = {mode: [line for line in lines if asks(line, mode)] for mode in MAY_ASK}
        rows.append((label, len(lines), *map(len, asking.values())))
        for mode, labels in MAY_ASK.items():
            odd = [line for line in lines if (line in asking[mode]) != (label in labels)]
            surprises += [f"Not as labelled, in {mode}: {line}" for line in odd]
    rows.append(("all", *map(sum, list(zip(*rows, strict=True))[1:])))
    for row in (("needs", "commands", "ask in ask", "ask in auto"), *rows):
        print("{:<10}{:>9}{:>12}{:>13}".format(*row))
    print(f"Judging one takes {statistics.median(seconds) * 1000:.2f} ms (median).")
    print(*surprises, sep="\n", end="\n" if surprises else "")
    return 1 if surprises else 0


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SAYSO_HOME"] = os.environ["CLAUDE_CONFIG_DIR"] = f"{folder}/state"
        (project := Path(folder, "project")).mkdir()
        workspace = Workspace(load_settings(project))
        try:
            if problem := workspace.part(Sandbox).problem:
                sys.exit(f"With no sandbox, every command asks. {problem}")
            return measure(workspace.part(Policy))
        finally:
            asyncio.run(workspace.close())


if __name__ == "__main__":
    sys.exit(main())
