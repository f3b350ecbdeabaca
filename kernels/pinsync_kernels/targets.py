"""What the driver would say about each target, for compiling where there is no driver."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    capability: tuple[int, int]
    multiprocessors: int
    shared_memory_bytes: int

    @property
    def sm(self) -> int:
        major, minor = self.capability
        return major * 10 + minor

    @property
    def name(self) -> str:
        return f"sm_{self.sm}"


TARGETS = {
    target.name: target
    for target in (
        Target((9, 0), multiprocessors=132, shared_memory_bytes=232_448),
        Target((10, 0), multiprocessors=148, shared_memory_bytes=232_448),
        Target((10, 3), multiprocessors=148, shared_memory_bytes=232_448),
        Target((12, 0), multiprocessors=170, shared_memory_bytes=101_376),
    )
}
