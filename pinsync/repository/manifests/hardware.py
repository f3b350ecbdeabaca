"""Signs that requirements are meant for another accelerator, and never meet an NVIDIA GPU."""

import re

# In the name of a file, an extra or a variable.
OTHER_HARDWARE = re.compile(
    r"(?<![a-z])(?:rocm|amd(?!64)|hip|cpu|[xnht]pu|ascend|gaudi|musa|neuron|metal)(?![a-z])", re.I
)
_NVIDIA = re.compile(r"(?<![a-z])(?:cuda|nvidia|cu\d+)(?![a-z])", re.I)
_BACK_ENDS = re.compile(
    r"(?:py)?torch-(?:npu|musa|mlu|xla|neuronx|gcu)$|(?:pytorch-)?triton-(?:ascend|rocm|xpu)$"
    r"|intel-extension-for-pytorch$|habana-torch"
)


def names_other_hardware(text: str) -> bool:
    return bool(OTHER_HARDWARE.search(text)) and not _NVIDIA.search(text)


def is_other_back_end(package: str) -> bool:
    """Whether a package makes torch or Triton run on another accelerator."""
    return _BACK_ENDS.match(package) is not None
