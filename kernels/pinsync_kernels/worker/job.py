"""Reads the job that pinsync sends to a worker."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pinsync_kernels.api import Context
from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.targets import TARGETS, as_product


def context_of(job: Mapping[str, Any]) -> Context:
    return Context(as_product(TARGETS[job["target"]], job.get("product", "")), job["launches"])


def setup_of(job: Mapping[str, Any], scratch: Path) -> Setup:
    return Setup(
        context_of(job).target,
        job["launches"],
        job["cuda"],
        scratch,
        job["project_paths"],
        all_configs=job.get("all_configs", False),
    )
