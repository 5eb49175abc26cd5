"""Finds what a command moved, so that undo can move it back with all that it holds."""

from collections.abc import Collection, Iterable, Sequence

from sayso.undo.states import Difference, Move, SnapshotEntry, folders_above


def find_moves(differences: Sequence[Difference]) -> list[Move]:
    """The outermost moves, and those of uncovered paths, which nothing else can bring back."""
    left = {old.stamp.inode: (path, old) for path, old, new in differences if old and not new}
    moves: dict[str, Move] = {}
    folders_with_a_move: set[tuple[str, str]] = set()
    uncovered: set[str] = set()
    # The deepest come first, since a folder is known by what moved with it.
    for target, _, new in sorted(differences, key=lambda each: each.path, reverse=True):
        if not (new and new.stamp.inode in left):
            continue
        source, old = left[new.stamp.inode]
        holds_a_move = (source, target) in folders_with_a_move
        if old.state.is_folder == new.state.is_folder and (holds_a_move or _is_same(old, new)):
            moves[source] = Move(source, target, new.stamp.inode)
            folders_with_a_move.add((_parent(source), _parent(target)))
            if old.state.gap or new.state.gap:
                uncovered.add(source)
    return [
        move
        for source, move in sorted(moves.items())
        if source in uncovered or _parent(source) not in moves
    ]


def _is_same(old: SnapshotEntry, new: SnapshotEntry) -> bool:
    """An inode alone does not tell: a new file often gets that of one just deleted."""
    return (old.stamp.modified_ns, old.stamp.size) == (new.stamp.modified_ns, new.stamp.size)


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def net_moves(moves: Iterable[Move]) -> list[Move]:
    """From where each thing first was to where it last went. The outermost come first."""
    by_inode: dict[int, Move] = {}
    for move in moves:
        earlier = by_inode.get(move.inode)
        if earlier and earlier.target == move.source:
            move = move._replace(source=earlier.source)
        by_inode[move.inode] = move
    return sorted(move for move in by_inode.values() if move.source != move.target)


def moved_paths(moves: Iterable[Move], changed: Collection[str]) -> set[str]:
    """Those of the changed paths that are changed under their other name too."""
    net = net_moves(moves)
    renamings = (Renaming(net), Renaming(move.reversed() for move in net))
    pairs = ((path, other_name(path)) for path in changed for other_name in renamings)
    return {path for path, other in pairs if other != path and other in changed}


class Renaming:
    """Says what a path is called once some moves, none inside another, have been made."""

    def __init__(self, moves: Iterable[Move]) -> None:
        self._targets = {move.source: move.target for move in moves}

    def __call__(self, path: str) -> str:
        if self._targets:
            for top in (path, *folders_above(path)):
                if top in self._targets:
                    return self._targets[top] + path[len(top) :]
        return path
