"""Which files are secret. Tools, mentions, the index, undo and the sandbox all ask here."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sayso.protocol import SaysoError, UsageError
from sayso.settings import load_settings
from sayso.workspace.redactor import Redactor
from sayso.workspace.stamps import stamps_of
from sayso.workspace.workspace import Workspace

# These name files, never folders: a virtual environment is often called .env.
SECRET_NAMES = (
    *(".env", ".env.*", ".env-*", "*.env", ".envrc", ".dev.vars", ".dev.vars.*", ".secrets"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.tfstate"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *(".netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".vault_pass"),
    *("credentials.json", "client_secret*.json", "service-account*.json", "kubeconfig"),
)
# Templates, source code, and the public certificates that HTTP libraries ship.
PUBLIC_NAMES = (
    *("*.example", "*.sample", "*.template", "*.dist", "example.env", "sample.env"),
    *(".env.example.*", ".env.schema", ".env.d.ts", "cacert.pem", "roots.pem"),
)
BACKUP_ENDING = r"(?:[._ -](?:bak|backup|old|orig|save|copy)\d*|\.\d+|~)*"
SECRET_FOLDERS = (".ssh", ".aws", ".gnupg")  # at any depth
IN_HOME = (
    *SECRET_FOLDERS,
    *(".azure", ".kube", ".oci", ".config/gcloud", ".config/gh", ".docker/config.json"),
    *(".netrc", ".pgpass", ".pypirc", ".npmrc", ".git-credentials", ".config/git/credentials"),
    *(".cargo/credentials.toml", ".gem/credentials", ".cache/huggingface/token", ".vault-token"),
    *(".terraform.d/credentials.tfrc.json", ".password-store", ".local/share/keyrings", ".env"),
    *("Library/Keychains", ".bash_history", ".zsh_history", ".my.cnf", ".s3cfg", ".config/rclone"),
    *(".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"),
)


class Secrets:
    """A workspace's secret files, and the redactor of its secret values."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        settings = workspace.settings
        self._root = os.path.join(workspace.root, "")
        self._temp = os.path.join(workspace.temp.parent, "")
        self._caches = os.path.join(workspace.caches, "")
        self._secret_name = _any_name(SECRET_NAMES, BACKUP_ENDING)
        self._public_name = _any_name(PUBLIC_NAMES)
        self._secret_folder = re.compile(f"/({'|'.join(map(re.escape, SECRET_FOLDERS))})/").search
        self._settings_files = (
            settings.config / "config.toml",
            settings.folder / ".sayso/config.toml",
        )
        self._settings_stamps: object = None
        self._use(settings.secrets)
        self.redactor = Redactor(workspace, self.is_secret, self.notice_new_settings)

    def is_secret(self, real_path: Path | str) -> bool:
        path = os.fspath(real_path)
        if path.startswith(self._temp):  # which lies in the state folder
            return False
        if path.startswith(self._caches):  # as do these, where only a name makes a secret
            path = path.removeprefix(self._caches)
        elif self._is_in_a_secret_place(path):
            return True
        if top := self._folder_of(path):
            path = path[len(top) :]
            if self._shown(path):
                return False
            if self._hidden(path):
                return True
        name = path.rpartition("/")[2]
        if self._secret_name(name) and not self._public_name(name):
            return not os.path.isdir(real_path)
        return bool(self._secret_folder(f"/{path}/"))

    def is_listed(self, real_path: Path) -> bool:
        """Whether it is secret because the user said so, and not only by its name."""
        path = f"{real_path}/" if real_path.is_dir() else str(real_path)
        if self._is_in_a_secret_place(path):
            return True
        return self._hidden(path.removeprefix(self._folder_of(path)))

    def _is_in_a_secret_place(self, path: str) -> bool:
        return f"{path}/".startswith(self._place_prefixes) or self._matches_a_place(path)

    def _folder_of(self, path: str) -> str:
        if path.startswith(self._root):
            return self._root
        tops = (os.path.join(folder, "") for folder in self._workspace.added)
        return next((top for top in tops if path.startswith(top)), "")

    def places(self) -> list[Path]:
        """What is secret for where it lies, as ~/.ssh is, and exists now."""
        matched = (
            Path(os.path.realpath(path))
            for pattern in self._place_patterns
            for path in glob.glob(pattern, recursive=True, include_hidden=True)
        )
        return [*filter(os.path.exists, self._places), *matched]

    def redact(self, text: str) -> str:
        return self.redactor.current().text(text)

    def notice_new_settings(self) -> None:
        """What is added to secrets.hide holds from the next call on. Nothing is ever let go."""
        stamps = stamps_of(*self._settings_files)
        if stamps == self._settings_stamps:
            return
        self._settings_stamps = stamps
        with suppress(SaysoError, OSError):  # half saved; the next save is read again
            fresh = load_settings(self._workspace.settings.folder).secrets if stamps else ()
            if added := [pattern for pattern in fresh if pattern not in self._hide]:
                self._use((*self._hide, *added))

    def _use(self, hide: tuple[str, ...]) -> None:
        workspace, show = self._workspace, self._workspace.settings.not_secrets
        self._hidden = _matcher([p for p in hide if not _is_outside(p)], "hide")
        self._shown = _matcher([p for p in show if not _is_outside(p)], "show")
        self._hide = hide
        self.patterns = (SECRET_NAMES, PUBLIC_NAMES, SECRET_FOLDERS, hide, show)  # for caches

        shown = self._real_patterns(show)
        hidden = self._real_patterns([*(f"~/{name}" for name in IN_HOME), *hide])
        hidden = {place: is_pattern for place, is_pattern in hidden.items() if place not in shown}
        state = workspace.settings.state.resolve()
        holds_workspace = workspace.root.is_relative_to(state)
        own = [state / "workspaces", state / "token.json"] if holds_workspace else [state]
        self._places = [*(Path(p) for p, is_pattern in hidden.items() if not is_pattern), *own]
        self._place_prefixes = tuple(f"{path}/" for path in self._places)
        self._place_patterns = [place for place, is_pattern in hidden.items() if is_pattern]
        self._matches_a_place = _matcher(self._place_patterns, "hide")

    def _real_patterns(self, patterns: Iterable[str]) -> dict[str, bool]:
        """Each that names a whole path, with its links followed, and whether it has wildcards."""
        found = {}
        for pattern in filter(self._is_whole_path, patterns):
            whole = re.sub(r"(/\*\*?)?/?$", "", pattern)
            wild = re.search(r"[^/]*[*?[].*", whole)
            start = str(self._workspace.real_path(whole[: wild.start()] if wild else whole))
            found[os.path.join(glob.escape(start), wild[0]) if wild else start] = bool(wild)
        return found

    def _is_whole_path(self, pattern: str) -> bool:
        """`/srv/keys` is from the workspace if that has a `srv`, and else from the top too."""
        top, _, below = pattern.strip("/").partition("/")
        is_absolute = pattern.startswith("/") and not os.path.lexists(self._root + top)
        return (
            _is_outside(pattern) or pattern.startswith(self._root) or (is_absolute and below != "")
        )


def _is_outside(pattern: str) -> bool:
    return pattern.startswith(("~/", "//", "../"))


def _any_name(names: Iterable[str], ending: str = "") -> Callable[[str], object]:
    choices = "|".join(fnmatch.translate(name)[: -len(r"\Z")] for name in names)
    return re.compile(f"(?:{choices}){ending}", re.IGNORECASE).fullmatch


def _matcher(patterns: list[str], key: str) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(re.sub(r"^\./", "/", p).lower() for p in patterns)
    except (ValueError, re.error) as error:
        raise UsageError(f"secrets.{key} takes gitignore patterns. {error}") from None
    return lambda path: spec.match_file(path.lower())
