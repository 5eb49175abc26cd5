import io
import os
import tarfile

import pytest

from sayso.protocol import SaysoError
from sayso.workflow.evals.workspace import _unpack


def archive_of(*members):
    """Each is a name, with bytes for a file or text for a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, held in members:
            member = tarfile.TarInfo(name)
            if isinstance(held, str):
                member.type, member.linkname = tarfile.SYMTYPE, held
                archive.addfile(member)
            else:
                member.size, member.mode = len(held), 0o4755 if name.endswith(".sh") else 0o644
                archive.addfile(member, io.BytesIO(held))
    return packed.getvalue()


def test_a_start_unpacks_on_a_python_whose_tarfile_has_no_filters(workspace, monkeypatch):
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda self, path: None)  # as in 3.11.2
    _unpack(archive_of(("./a/run.sh", b"x"), ("a/b/link", "../run.sh"), ("c", b"")), workspace)
    assert (workspace / "a/b/link").read_bytes() == b"x"
    assert (workspace / "a/run.sh").stat().st_mode & 0o7777 == 0o755
    assert not os.access(workspace / "c", os.X_OK)


@pytest.mark.parametrize(
    "members",
    [
        [("../out", b"x")],
        [("link", "..")],
        [("link", ".."), ("link/out", b"x")],
        [("link", ".."), ("link/out", "x")],
        [("here", "."), ("link", "here/..")],
    ],
)
def test_nothing_of_a_start_lands_or_leads_outside(workspace, members):
    with pytest.raises(SaysoError, match="cannot be unpacked"):
        _unpack(archive_of(*members), workspace)
    assert not os.path.lexists(workspace.parent / "out")
