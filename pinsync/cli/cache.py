"""`pinsync cache`"""

import json
from argparse import ArgumentParser, Namespace

from pinsync.cli import options
from pinsync.model.errors import InputError
from pinsync.model.text import one_line
from pinsync.report.page import Table, as_text
from pinsync.system.cache import cache_root
from pinsync.verify.housekeeping import SECTIONS, measure, prune

_DEFAULT_DAYS = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    age = parser.add_mutually_exclusive_group()
    age.add_argument(
        "--older-than",
        type=options.positive,
        metavar="DAYS",
        help=f"prune what has gone unused for this long (default: {_DEFAULT_DAYS})",
    )
    age.add_argument("--all", action="store_true", help="prune everything")
    options.add_format(parser, "full", "json")
    options.add_cache(parser)


def run(arguments: Namespace) -> int:
    if arguments.action == "show" and (arguments.all or arguments.older_than):
        raise InputError("--all and --older-than go with `pinsync cache prune`")
    cache = cache_root(arguments.cache_dir)
    usages = measure(cache)
    before = sum(usage.bytes for usage in usages)
    if arguments.action == "prune":
        prune(cache, 0 if arguments.all else arguments.older_than or _DEFAULT_DAYS)
        usages = measure(cache)
    total = sum(usage.bytes for usage in usages)

    if arguments.format == "json":
        sections = [usage._asdict() for usage in usages]
        summary = {"path": str(cache), "bytes": total, "freed": before - total}
        print(json.dumps(summary | {"sections": sections}, indent=2))
        return 0
    print(one_line(str(cache)))
    rows = [
        (section, str(entries), f"{size / 1e6:,.1f} MB", SECTIONS[section])
        for section, entries, size in usages
    ]
    print(as_text([Table(("section", "entries", "size", "holds"), rows)]), end="")
    freed = f"; freed {(before - total) / 1e6:,.1f} MB" if arguments.action == "prune" else ""
    print(f"{total / 1e6:,.1f} MB in all{freed}")
    return 0
