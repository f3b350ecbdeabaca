"""Every rule's name, with what it reports. The names are promised for ever."""

# Reported only by `check --base`.
BASE_RULES = {
    "one-sided-bump": "One member of the pair moved, and the other did not.",
    "one-file-bump": "A pin moved in one file, and not in another.",
    "unproven-bump": "The pair changed, and the new pair has no evidence.",
    "weakened-proof": "The change demands less than its base did.",
    "new-failure": "The change makes a case of the repository's probes fail.",
    "new-gap": "A case of the repository's probes has a gap that it did not have.",
    "lost-kernel": "A kernel that was built at the base is no longer built.",
    "new-spill": "A kernel's stack frame has grown.",
}

LACK_OF_PROOF = ("unproven-pair", "stale-evidence")

RULES = {
    "loose-pin": "A member of the pair is not pinned to one version.",
    "drift": "Packages that must be at one version are declared at different versions.",
    "forbidden-pair": "Package metadata does not let the pair be installed.",
    "known-bad": "The combination that would be installed is known not to work.",
    "failed-pair": "Recorded evidence shows the pair failing.",
    "missing-name": "Code uses a name or an argument that the stack lacks.",
    "unproven-kernels": "Own kernels have not been compiled with the stack.",
    "unproven-pair": "No evidence shows the pair working for this repository.",
    "stale-evidence": "A project probe changed after its evidence was recorded.",
    "range-floor": "The lowest versions of the two ranges cannot be installed together.",
    "lost-cuda-extra": "Of two declarations that are installed together, one lacks the CUDA extra.",
    "moved-pin": "A later command of a script moves a member away from its pin.",
    "thin-wheel": "A command with --no-deps moves the DSL's name, and not its compiler.",
    "stale-lock": "A lock holds another version than the manifests ask for.",
    "stale-constraints": "The generated constraints file is missing or holds another pair.",
    "stale-mention": "A comment or a doc names a version that the repository does not use.",
    "unreadable": "Something that may hold a pin, or that uses the DSL, could not be read.",
    "unread-copy": "Text that no reader understands names another version than the pins.",
    "bad-ignore": "An ignore has no reason, or names no known rule.",
    "unused-ignore": "An ignore matches no finding.",
    **BASE_RULES,
}
