"""The allow rules that the user saved with "always". They are kept outside the workspace."""

from collections.abc import Iterable

from sayso.protocol import Rule
from sayso.storage import StorageError, read_document, write_document
from sayso.workspace.workspace import Workspace

FORMAT = 1


class SavedRules:
    """The file of one workspace's saved rules."""

    def __init__(self, workspace: Workspace) -> None:
        self.path = workspace.state / "rules.json"

    def load(self) -> list[Rule]:
        """Read afresh, so that a rule removed by another process stops at once."""
        texts = read_document(self.path, FORMAT).get("allow", [])
        if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
            raise StorageError(f"{self.path} has no list of rules. Mend or remove it.")
        return [Rule("allow", text, str(self.path)) for text in texts]

    def add(self, texts: Iterable[str]) -> None:
        self._save([*(rule.text for rule in self.load()), *texts])

    def remove(self, text: str) -> None:
        self._save(rule.text for rule in self.load() if rule.text != text)

    def _save(self, texts: Iterable[str]) -> None:
        write_document(self.path, FORMAT, {"allow": list(dict.fromkeys(texts))})
