"""Keeping text from manifests, indexes and probes from being taken for anything else."""


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey. Line breaks stay."""
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in text
    )
