"""Sets up a verification from the command line, for every command that runs probes."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pinsync.cli.options import source_options
from pinsync.model.errors import InputError, MachineError
from pinsync.model.members import compilers
from pinsync.model.pair import DSL, TRITON
from pinsync.model.platform import Interpreter
from pinsync.repository.project import Project
from pinsync.solve.resolver import Resolver, open_resolver
from pinsync.system.cache import cache_root
from pinsync.system.interpreter import own_platform
from pinsync.system.paths import is_inside
from pinsync.verify.base import ANY_BASE, find_base, managed_base, provided_by, unfitness
from pinsync.verify.environments import wheel_files
from pinsync.verify.executor import Executor, WheelFile
from pinsync.verify.housekeeping import in_use
from pinsync.verify.local import LocalExecutor
from pinsync.verify.machine import Gpu, default_jobs, find_gpus
from pinsync.verify.plan import Planner, Subject
from pinsync.verify.probe_source import snapshot_probes
from pinsync.verify.prover import Prover, recorded_packages
from pinsync.verify.results import Verification
from pinsync.verify.runner import RunOptions, TaskRunner


@contextmanager
def open_prover(
    arguments: Namespace, project: Project, rehearse: Callable[[Resolver], object] | None = None
) -> Iterator[Prover]:
    """`rehearse` may raise, so that a mistake does not first cost a download of torch."""
    if not (arguments.evidence or is_inside(project.root, project.settings.evidence)):
        raise InputError("a link leads out of the repository", project.settings.evidence)
    cache = _cache(arguments)
    with in_use(cache):
        gpus = find_gpus()
        base = find_base(arguments.python)
        if base is None:
            if rehearse:
                with open_resolver(
                    source_options(arguments), project, own_platform(), ANY_BASE
                ) as resolver:
                    rehearse(resolver)
            base = _set_up_base(arguments, project, cache, bool(gpus))
        options = RunOptions(cache, project.evidence_path, arguments.fresh, arguments.fail_fast)
        with (
            _open_executor(arguments, base, gpus, cache) as executor,
            open_resolver(
                source_options(arguments), project, base.platform, provided_by(base)
            ) as resolver,
        ):
            planner = _planner(arguments, project, executor, cache)
            yield Prover(resolver, planner, options, project, base)


def prove_in_place(
    arguments: Namespace, project: Project, interpreter: Interpreter, cuda: str
) -> Verification:
    """Runs the probes with an interpreter's own packages. It installs and records nothing."""
    installed = interpreter.installed
    has_compiler = any(name in installed for name in compilers())
    if reason := unfitness(interpreter) if has_compiler else f"has no {DSL}, nor another compiler":
        raise InputError(f"the probes cannot run: {interpreter.executable} {reason}")
    cache = _cache(arguments)
    with in_use(cache):
        executor = _local_executor(arguments, interpreter, find_gpus(), cache)
        planner = _planner(arguments, project, executor, cache)
        members, imported = project.knowledge.members, project.code.compilers
        # Every torch brings Triton, so beside the DSL it is tried only for code that uses it.
        unused = {TRITON} - imported if DSL in installed else set()
        named = [name for name in members if not members[name].from_base and name not in unused]
        packages = recorded_packages(installed, named)
        subject = Subject(packages, cuda, wheels=None)
        tasks = [task for probe in planner.suites() for task in planner.tasks(subject, probe)]
        options = RunOptions(cache, evidence=None, fresh=True, fail_fast=arguments.fail_fast)
        return Verification(TaskRunner(tasks, executor, options).run())


def _cache(arguments: Namespace) -> Path:
    if sys.platform != "linux":
        raise MachineError("probes run on Linux only, as the DSL has no other wheels")
    return cache_root(arguments.cache_dir)


def _set_up_base(arguments: Namespace, project: Project, cache: Path, gpu: bool) -> Interpreter:
    def fetch(own: Interpreter) -> tuple[WheelFile, ...]:
        with open_resolver(source_options(arguments), project, own.platform, {}) as resolver:
            wheels = resolver.base_wheels(gpu=gpu)
            return wheel_files(wheels, resolver.download(wheels))

    return managed_base(cache, gpu, fetch)


@contextmanager
def _open_executor(
    arguments: Namespace, base: Interpreter, gpus: dict[str, Gpu], cache: Path
) -> Iterator[Executor]:
    if arguments.executor == "ray":
        from pinsync.verify.ray_executor import RayExecutor

        with closing(RayExecutor(base, arguments.jobs)) as executor:
            yield executor
    else:
        yield _local_executor(arguments, base, gpus, cache)


def _local_executor(
    arguments: Namespace, base: Interpreter, gpus: dict[str, Gpu], cache: Path
) -> LocalExecutor:
    if gpus and base.installed["torch"].endswith("+cpu"):
        print("This torch is a CPU build, so kernels are compiled and not run.", file=sys.stderr)
        gpus = {}
    return LocalExecutor(base, gpus, cache, arguments.jobs or default_jobs())


def _planner(arguments: Namespace, project: Project, executor: Executor, cache: Path) -> Planner:
    globs, source = tuple(arguments.probes), snapshot_probes(cache)
    members = project.knowledge.members
    return Planner(
        project.root,
        project.settings,
        members,
        globs,
        arguments.timeout,
        source,
        executor,
        arguments.all_configs,
    )
