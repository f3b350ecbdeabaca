from packaging.version import Version

from pinsync.judge.choose import Merit, rank
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL, FA4, QUACK
from pinsync.model.pins import Pins
from pinsync.model.targets import KNOWN_TARGETS, TARGETS

LISTED = "4.5.2,0.5.0 4.6.0,0.6.1 4.6.2,0.6.3 4.6.3,0.6.3 4.6.2,0.6.4 4.7.1,0.6.5 4.9.0,0.6.5"
PAIRS = [Pins.parse(text) for text in LISTED.split()]


def ranked(**options):
    return " ".join(pair.argument for pair in rank(PAIRS, today=Version("4.6.0"), **options))


def test_the_series_then_the_newest_quack_then_the_newest_dsl():
    assert ranked() == (
        "4.6.2,0.6.4 4.6.3,0.6.3 4.6.2,0.6.3 4.6.0,0.6.1 4.7.1,0.6.5 4.9.0,0.6.5 4.5.2,0.5.0"
    )


def test_a_kept_pair_and_then_proven_ones_come_first():
    def merit(pair):
        return Merit(is_proven=pair in (PAIRS[2], PAIRS[6]))

    assert ranked(keep=PAIRS[1], merit=merit).startswith("4.6.0,0.6.1 4.6.2,0.6.3 4.6.2,0.6.4")


def test_latest_leaves_the_series():
    assert ranked(keep=PAIRS[1], latest=True).startswith("4.9.0,0.6.5 4.7.1,0.6.5")


def test_metadata_admits_thirteen_pairs_of_the_releases_that_were_measured():
    last = Pins.parse("4.9.0,0.6.5")
    pairs = [p for p in Knowledge().admitted_pairs() if p.dsl <= last.dsl and p.quack <= last.quack]
    assert sum(pair.quack >= Version("0.6") for pair in pairs) == 13


def test_an_entry_holds_only_on_its_targets():
    versions = {DSL: "4.6.0", QUACK: "0.6.1", FA4: "4.0.0b26"}
    assert [e.measured for e in Knowledge().known_bad(versions, "cu13", TARGETS)] == [False]
    assert Knowledge().known_bad(versions, "cu13", ["sm_90"]) == []


def test_every_entry_is_complete():
    entries = Knowledge().entries
    assert len({entry.id for entry in entries}) == len(entries)
    assert all(e.packages and e.reason and e.source and e.replacement for e in entries)
    assert all(set(entry.targets) <= set(KNOWN_TARGETS) for entry in entries)
