"""Downloads files from the Hugging Face hub. Its own client starts anew after an interruption."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

PARTIAL_CONTENT = 206
SHA_256 = re.compile(r"[0-9a-f]{64}")  # a large file's ETag


@dataclass(frozen=True)
class HubFile:
    """One published file, and where it goes."""

    url: str
    size: int
    etag: str
    target: Path

    @classmethod
    def find(cls, repo: str, name: str, folder: Path) -> "HubFile":
        url = hub.hf_hub_url(repo, name)
        found = hub.get_hf_file_metadata(url)
        return cls(url, found.size or 0, found.etag or "", folder / name)

    @property
    def partial(self) -> Path:
        """Named for its version, so that the halves of two are never joined."""
        version = hashlib.sha256(self.etag.encode()).hexdigest()[:12]
        return self.target.with_name(f"{self.target.name}.{version}.partial")

    @property
    def bytes_here(self) -> int:
        return next((p.stat().st_size for p in (self.target, self.partial) if p.is_file()), 0)

    def download(self, on_progress: Callable[[], None]) -> None:
        """It goes on from where it stopped, and tries again for as long as each try gains bytes."""
        if self.target.is_file():
            return
        self.target.parent.mkdir(parents=True, exist_ok=True)
        while (before := self.bytes_here) < self.size or not self.partial.is_file():
            try:
                self._fetch_rest(on_progress)
            except Exception:
                if self.bytes_here <= before:
                    raise
            if self.bytes_here <= before:
                break
        if not self._is_whole():
            self.partial.unlink()
            raise OSError(f"{self.target.name} arrived damaged. Run the command again")
        self.partial.replace(self.target)

    def _fetch_rest(self, on_progress: Callable[[], None]) -> None:
        headers = build_hf_headers() | {"Accept-Encoding": "identity"}
        if start := self.bytes_here:
            headers["Range"] = f"bytes={start}-"
        with hub.get_session().stream(
            "GET",
            self.url,
            headers=headers,
            follow_redirects=True,
            timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        ) as response:
            response.raise_for_status()
            with self.partial.open(
                "ab" if response.status_code == PARTIAL_CONTENT else "wb"
            ) as out:
                for chunk in response.iter_bytes():
                    out.write(chunk)
                    on_progress()

    def _is_whole(self) -> bool:
        if not SHA_256.fullmatch(self.etag):
            return self.bytes_here == self.size or not self.size
        with self.partial.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.etag
