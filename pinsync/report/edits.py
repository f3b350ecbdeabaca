"""What an edit changed."""

from typing import Any

from pinsync.edits.pin import Edit
from pinsync.model.text import counted, one_line


def edit_fields(edit: Edit) -> dict[str, Any]:
    """An edit as keys of a JSON document."""
    moves = [
        {
            "path": move.declaration.location.path,
            "line": move.declaration.location.line,
            "package": move.declaration.name,
            "old": str(move.declaration.specifier),
            "new": f"=={move.version}",
        }
        for move in edit.moves
    ]
    moves += [
        {"path": at.location.path, "line": at.location.line, "package": name}
        | {"old": "", "new": f"=={version}"}
        for name, version, at, _ in edit.additions
    ]
    extras = [{"path": pin.location.path, "line": pin.location.line} for pin in edit.extras]
    left = [{"path": at.path, "line": at.line, "version": str(old)} for at, old in edit.leftovers]
    files = [change.path for change in edit.changes]
    return {"files": files, "edits": moves, "leftovers": left, "added_cu13": extras}


def edit_text(edit: Edit, verb: str = "Changed") -> str:
    lines = [f"{m.declaration.location}: {m.declaration} -> =={m.version}" for m in edit.moves]
    lines += [f"{at.location}: added {n}{e}=={v} beside {at}" for n, v, at, e in edit.additions]
    lines += [f"{pin.location}: added the extra cu13 to {pin.name}" for pin in edit.extras]
    spliced = {move.declaration.slot.path for move in edit.moves if move.declaration.slot}
    spliced |= {pin.location.path for pin in edit.extras}
    spliced |= {each.beside.location.path for each in edit.additions}
    lines += [f"{each.path}: states the pair" for each in edit.changes if each.path not in spliced]
    lines.append(f"{verb} {counted(len(edit.changes), 'file')}." if lines else "Nothing to change.")
    lines += [f"{at}: still holds {old}; see if it must follow" for at, old in edit.leftovers]
    return "".join(f"{one_line(line)}\n" for line in lines)
