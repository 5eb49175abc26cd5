"""The one rule for what is secret. Tools, mentions, the index, logs and the sandbox all ask it."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from sayso.protocol import UsageError
from sayso.workspace.redaction import Redactor
from sayso.workspace.workspace import Workspace

# These name files, never folders: a virtual environment is often called .env.
SECRET_NAMES = (
    *(".env", ".env.*", ".env-*", "*.env", ".envrc"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.tfstate"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *(".netrc", ".pgpass", ".pypirc", ".git-credentials"),
    *("credentials.json", "client_secret*.json", "service-account*.json"),
)
# Templates, and the public certificates that HTTP libraries ship.
PUBLIC_NAMES = (
    *("*.example", "*.sample", "*.template", "*.dist", "example.env", "sample.env"),
    *("cacert.pem", "roots.pem"),
)
SECRET_FOLDERS = (".ssh", ".aws", ".gnupg")  # at any depth
IN_HOME = (
    *SECRET_FOLDERS,
    *(".azure", ".kube", ".oci", ".config/gcloud", ".config/gh", ".docker/config.json"),
    *(".netrc", ".pgpass", ".pypirc", ".npmrc", ".git-credentials", ".config/git/credentials"),
    *(".cargo/credentials.toml", ".gem/credentials", ".cache/huggingface/token", ".vault-token"),
    *(".terraform.d/credentials.tfrc.json", ".password-store", ".local/share/keyrings", ".env"),
    *("Library/Keychains", ".bash_history", ".zsh_history"),
)


class Secrets:
    def __init__(self, workspace: Workspace) -> None:
        settings = workspace.settings
        self._root = os.path.join(workspace.root, "")
        hide = [pattern for pattern in settings.secrets if not _is_outside(pattern)]
        show = [pattern for pattern in settings.not_secrets if not _is_outside(pattern)]
        self._hidden, self._shown = _matcher(hide, "hide"), _matcher(show, "show")
        self._secret_name, self._public_name = _any_name(SECRET_NAMES), _any_name(PUBLIC_NAMES)
        self._secret_folder = re.compile(f"/({'|'.join(map(re.escape, SECRET_FOLDERS))})/").search

        self.patterns = (SECRET_NAMES, PUBLIC_NAMES, SECRET_FOLDERS, hide, show)  # for caches
        # Real paths, which need not exist.
        self.home_paths = _home_paths(workspace)
        self._home_prefixes = tuple(f"{path}/" for path in self.home_paths)
        self.redactor = Redactor(workspace, self.is_secret)

    def is_secret(self, real_path: Path | str) -> bool:
        path = os.fspath(real_path)
        if f"{path}/".startswith(self._home_prefixes):
            return True
        if path.startswith(self._root):
            path = path[len(self._root) :]
            if self._shown(path):
                return False
            if self._hidden(path):
                return True
        name = path.rpartition("/")[2]
        if self._secret_name(name) and not self._public_name(name):
            return not os.path.isdir(real_path)
        return bool(self._secret_folder(f"/{path}/"))

    def redact(self, text: str) -> str:
        return self.redactor.current().text(text)


def _home_paths(workspace: Workspace) -> tuple[Path, ...]:
    settings = workspace.settings

    def outside(patterns: Iterable[str]) -> list[Path]:
        return [workspace.resolve(p.rstrip("*")) for p in patterns if _is_outside(p)]

    shown = outside(settings.not_secrets)
    credentials = outside([*(f"~/{name}" for name in IN_HOME), *settings.secrets])
    state = settings.state
    holds_workspace = workspace.root.is_relative_to(state)
    own = [state / "workspaces", state / "token.json"] if holds_workspace else [state]
    paths = [*(path for path in credentials if path not in shown), *own]
    return tuple(workspace.resolve(str(path)) for path in dict.fromkeys(paths))


def _is_outside(pattern: str) -> bool:
    return pattern.startswith(("~/", "//"))


def _any_name(names: Iterable[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(fnmatch.translate, names)), re.IGNORECASE).match


def _matcher(patterns: list[str], key: str) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", p).lower() for p in patterns)
    except (ValueError, re.error) as error:
        raise UsageError(f"secrets.{key} takes gitignore patterns. {error}") from None
    return lambda path: spec.match_file(path.lower())
