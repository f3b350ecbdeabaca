"""Choosing a pair offline, by the policy."""

from packaging.specifiers import SpecifierSet

from pinsync.evidence.lookup import proof_level
from pinsync.evidence.model import BUILT_IN
from pinsync.installs import MEMBERS, Install
from pinsync.pair import DSL, QUACK, Pair
from pinsync.policy import rank, series
from pinsync.rules.offline import Outlook
from pinsync.rules.proof import prove
from pinsync.rules.survey import Survey


def best_pair(survey: Survey, install: Install) -> Pair | None:
    """The pair to move an install to. None if we know of none, or know less than its author."""
    knowledge = survey.project.knowledge
    outlook = Outlook(survey.project, install)
    quack = install.exact(QUACK)
    if (quack and not knowledge.knows(QUACK, quack)) or not all(map(outlook.choices, MEMBERS)):
        return None
    dsl = outlook.installed.dsl if outlook.installed else outlook.choices(DSL)[0]
    # A release of the DSL that is newer than our metadata can still be paired by QuACK's.
    pairs = knowledge.admitted_pairs() + [
        Pair(dsl, release)
        for release in knowledge.releases(QUACK)
        if dsl in knowledge.needs(QUACK, release).get(DSL, SpecifierSet())
    ]
    # Exact pins are there to be moved, but a range says what its author has ruled out.
    ranges = [d for d in install.members if not d.exact]
    fitting = [p for p in pairs if all(p.packages[d.name] in d.specifier for d in ranges)]
    ranked = rank(fitting or pairs, dsl=dsl)
    # Evidence is opened pair by pair, so stop at the first series that has a sound one.
    sound: list[Pair] = []
    for pair in ranked:
        if sound and series(pair.dsl) != series(sound[0].dsl):
            break
        if _is_sound(survey, outlook, pair):
            if _is_proven(survey, pair):
                return pair
            sound.append(pair)
    return next(iter(sound), None)


def _is_sound(survey: Survey, outlook: Outlook, pair: Pair) -> bool:
    return not (
        outlook.objection(pair)
        or any(entry.measured for entry in outlook.known_bad(outlook.versions(pair)))
        or any(not failure.doubt for failure in prove(survey.project, outlook, pair).failures)
    )


def _is_proven(survey: Survey, pair: Pair) -> bool:
    """With any tvm-ffi, FA4 and flavour: a choice should not hang on which of them was tried."""
    passed = {
        record.conditions.target
        for record in survey.project.evidence.records(pair)
        if record.conditions.suite == BUILT_IN and proof_level(record) != "unknown"
    }
    return passed.issuperset(survey.settings.targets)
