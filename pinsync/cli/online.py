"""The option `--online`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager

from pinsync.cli.options import source_options


def add_online(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--online", action="store_true", help="find the stacks on the index, with every dependency"
    )


@contextmanager
def resolving(arguments: Namespace) -> Iterator[None]:
    """Within it, all settings that are read with these arguments have the same resolver."""
    if not arguments.online:
        yield
        return
    from pinsync.solve.online import OnlineResolver

    with closing(OnlineResolver(source_options(arguments))) as arguments.resolver:
        yield
