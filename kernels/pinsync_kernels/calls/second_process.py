"""Makes a recorded call in another process, since one process can hold only one stack.

As a program, its only argument is a folder: it reads request.json there, and writes answer.pt.
"""

import json
import os
import subprocess
import sys
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pinsync_kernels.harness.messages import describe
from pinsync_kernels.worker import layers
from pinsync_kernels.worker.job import setup_of

# The first gives the outputs, and the others their spread.
REFERENCE_LAUNCHES = 4

Question = Literal["outputs", "shrinking"]


class NoAnswer(Exception):
    """The other process gave no result."""


class SecondProcess:
    """It starts at once. The case's supervisor ends it, if nothing else has."""

    def __init__(
        self, question: Question, entry: Mapping[str, Any], job: Mapping[str, Any], folder: Path
    ) -> None:
        self._folder = folder / question
        self._folder.mkdir()
        request = {"question": question, "entry": entry, "job": job}
        (self._folder / "request.json").write_text(json.dumps(request))
        command = [sys.executable, "-S", "-P", "-m", __name__, str(self._folder)]
        self._process = subprocess.Popen(command)

    def answer(self, deadline: float) -> Any:
        import torch

        try:
            code = self._process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self._process.kill()
            raise NoAnswer("no result in time") from None
        if code:
            raise NoAnswer(f"the process ended with code {code}")
        answer = torch.load(self._folder / "answer.pt", weights_only=True)
        if isinstance(answer, str):
            raise NoAnswer(answer)
        return answer


def _answer(request: Mapping[str, Any], folder: Path) -> Any:
    from pinsync_kernels.calls import outputs
    from pinsync_kernels.calls.call import Call
    from pinsync_kernels.harness import ledger
    from pinsync_kernels.harness.events import Built
    from pinsync_kernels.worker.prepare import prepare

    def kernels_built() -> set[str]:
        return {each.kernel.digest for each in ledger.current().events() if isinstance(each, Built)}

    entry, job = request["entry"], request["job"]
    launches = request["question"] == "outputs"
    prepare(setup_of(job, folder)._replace(launches=launches), job["packages"])
    if launches:
        calls = (Call(entry, shrink=True) for _ in range(REFERENCE_LAUNCHES))
        return [outputs.launch(call, call.tensors)[1] for call in calls]
    Call(entry, shrink=False)()
    at_full_size = kernels_built()
    Call(entry, shrink=True)()
    return bool(at_full_size) and kernels_built() == at_full_size


def _main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    job = request["job"]
    layers.arrange(job["project_paths"], job["environment"], job["base_paths"])
    import torch

    try:
        answer = _answer(request, folder)
    except Exception as error:
        traceback.print_exception(error)
        answer = describe(error)
    torch.save(answer, folder / "answer.pt")


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
    # The libraries' exit handlers are slow and noisy.
    os._exit(0)
