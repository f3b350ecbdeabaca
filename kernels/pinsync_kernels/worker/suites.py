"""From the settings of a project's probe to its cases."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pinsync_kernels.api import Probe
from pinsync_kernels.probes import project
from pinsync_kernels.worker.job import context_of
from pinsync_kernels.worker.supervisor import Isolate


def project_probe(spec: Mapping[str, Any], job: Mapping[str, Any], isolate: Isolate) -> Probe:
    """Runs none of the repository's code in this process."""
    name, root = spec["name"], Path(spec["root"]).resolve()
    if spec.get("fa4"):
        from pinsync_kernels.probes.fa4 import copy_probe

        return copy_probe(name, root / spec["fa4"])
    if spec.get("calls"):
        from pinsync_kernels.calls import replay

        return replay.load(name, root / spec["calls"], job)
    if spec["pytest"]:
        from pinsync_kernels.probes.pytest_session import Selection
        from pinsync_kernels.worker import own_tests

        selection = Selection(root, spec["pytest"], job["timeout"], spec.get("repeats", 0))
        context = context_of(job)
        return own_tests.load(name, selection, context, isolate)
    return project.load(name, root, spec["function"])
