"""What the driver would say about each target, for rehearsing where there is no driver."""

from dataclasses import dataclass, replace

_KIB = 1024
_ALL_FAMILIES = ("attention", "fp8-gemm", "w4a16")
_NO_FP8 = ("attention", "w4a16")

# CUDA keeps this much of a multiprocessor's shared memory for each block.
RESERVED_SHARED_BYTES = 1024


@dataclass(frozen=True)
class Target:
    """A GPU architecture, with the figures of one product that has it."""

    capability: tuple[int, int]
    multiprocessors: int
    # The most that one block can ask for.
    shared_memory_bytes: int
    # "a" builds for this GPU alone, "f" for its family, and "" for it and all later ones.
    suffix: str = "a"
    # The kinds of kernel that its tensor cores allow.
    families: tuple[str, ...] = _ALL_FAMILIES
    # As the driver spells it.
    product: str = ""
    memory_gib: int = 80
    l2_cache_mib: int = 50
    # A cluster's blocks must share one of these groups of multiprocessors.
    processing_clusters: int = 8
    threads_per_multiprocessor: int = 2048
    tensor_memory_columns: int = 0

    @property
    def sm(self) -> int:
        major, minor = self.capability
        return major * 10 + minor

    @property
    def arch(self) -> str:
        """As the compiler spells it."""
        return f"sm_{self.sm}{self.suffix}"

    @property
    def name(self) -> str:
        return self.arch.removesuffix("a")

    @property
    def shared_bytes_per_multiprocessor(self) -> int:
        return self.shared_memory_bytes + RESERVED_SHARED_BYTES

    @property
    def largest_cluster(self) -> int:
        """In blocks, for a kernel that allows more than the portable 8."""
        return 16 if self.sm >= 90 else 1


_GPUS = (
    Target((8, 0), 0, 163 * _KIB, suffix="", families=_NO_FP8),
    Target((8, 6), 0, 99 * _KIB, suffix="", families=_NO_FP8, threads_per_multiprocessor=1536),
    Target((8, 9), 0, 99 * _KIB, suffix="", threads_per_multiprocessor=1536),
    Target((9, 0), 0, 227 * _KIB),
    Target((10, 0), 0, 227 * _KIB, tensor_memory_columns=512),
    Target((10, 3), 0, 227 * _KIB, tensor_memory_columns=512),
    Target((10, 7), 0, 327 * _KIB, tensor_memory_columns=576),
    Target((11, 0), 0, 227 * _KIB, tensor_memory_columns=512, threads_per_multiprocessor=1536),
    Target((12, 0), 0, 99 * _KIB, threads_per_multiprocessor=1536),
    Target((12, 1), 0, 99 * _KIB, threads_per_multiprocessor=1536),
)

# By the word in pinsync's settings: the architecture, the driver's name for the product, its
# multiprocessors and their groups, GiB of memory and MiB of L2. An architecture's first product
# stands for it where none is named.
PRODUCTS = {
    "a100": (80, "NVIDIA A100-SXM4-80GB", 108, 7, 80, 40),
    "a800": (80, "NVIDIA A800-SXM4-80GB", 108, 7, 80, 40),
    "a30": (80, "NVIDIA A30", 56, 4, 24, 24),
    "a40": (86, "NVIDIA A40", 84, 7, 48, 6),
    "a10": (86, "NVIDIA A10", 72, 6, 24, 6),
    "a10g": (86, "NVIDIA A10G", 80, 7, 24, 6),
    "rtxa6000": (86, "NVIDIA RTX A6000", 84, 7, 48, 6),
    "rtxa5000": (86, "NVIDIA RTX A5000", 64, 6, 24, 6),
    "rtxa4000": (86, "NVIDIA RTX A4000", 48, 6, 16, 4),
    "rtx3060": (86, "NVIDIA GeForce RTX 3060", 28, 3, 12, 3),
    "rtx3070": (86, "NVIDIA GeForce RTX 3070", 46, 6, 8, 4),
    "rtx3080": (86, "NVIDIA GeForce RTX 3080", 68, 6, 10, 5),
    "rtx3090": (86, "NVIDIA GeForce RTX 3090", 82, 7, 24, 6),
    "l40s": (89, "NVIDIA L40S", 142, 12, 48, 96),
    "l4": (89, "NVIDIA L4", 58, 5, 24, 48),
    "l20": (89, "NVIDIA L20", 92, 8, 48, 96),
    "l40": (89, "NVIDIA L40", 142, 12, 48, 96),
    "rtx4080": (89, "NVIDIA GeForce RTX 4080", 76, 7, 16, 64),
    "rtx4090": (89, "NVIDIA GeForce RTX 4090", 128, 11, 24, 72),
    "rtx6000ada": (89, "NVIDIA RTX 6000 Ada Generation", 142, 12, 48, 96),
    "rtx5000ada": (89, "NVIDIA RTX 5000 Ada Generation", 100, 9, 32, 64),
    "rtx4060": (89, "NVIDIA GeForce RTX 4060", 24, 3, 8, 24),
    "rtx4070": (89, "NVIDIA GeForce RTX 4070", 46, 4, 12, 36),
    "h100": (90, "NVIDIA H100 80GB HBM3", 132, 8, 80, 50),
    "h200": (90, "NVIDIA H200", 132, 8, 140, 60),
    "h20": (90, "NVIDIA H20", 78, 8, 96, 60),
    "h800": (90, "NVIDIA H800", 132, 8, 80, 50),
    "gh200": (90, "NVIDIA GH200 480GB", 132, 8, 96, 60),
    "b200": (100, "NVIDIA B200", 148, 8, 180, 126),
    "b100": (100, "NVIDIA B100", 148, 8, 180, 126),
    "gb200": (100, "NVIDIA GB200", 152, 8, 185, 126),
    "b300": (103, "NVIDIA B300 SXM6 AC", 148, 8, 268, 126),
    "gb300": (103, "NVIDIA GB300", 152, 8, 278, 126),
    "rubin": (107, "NVIDIA Rubin", 224, 8, 288, 126),
    "vr200": (107, "NVIDIA VR200", 224, 8, 288, 126),
    "thor": (110, "NVIDIA Thor", 20, 3, 122, 32),
    "jetsonthor": (110, "NVIDIA Thor", 20, 3, 122, 32),
    "t5000": (110, "NVIDIA Thor", 20, 3, 122, 32),
    "t4000": (110, "NVIDIA Thor", 12, 2, 61, 32),
    "rtx5090": (120, "NVIDIA GeForce RTX 5090", 170, 11, 32, 96),
    "rtx5080": (120, "NVIDIA GeForce RTX 5080", 84, 7, 16, 64),
    "rtx5070ti": (120, "NVIDIA GeForce RTX 5070 Ti", 70, 6, 16, 48),
    "rtx5070": (120, "NVIDIA GeForce RTX 5070", 48, 5, 12, 48),
    "rtx5060ti": (120, "NVIDIA GeForce RTX 5060 Ti", 36, 3, 16, 32),
    "rtx5060": (120, "NVIDIA GeForce RTX 5060", 30, 3, 8, 32),
    "rtx6000d": (120, "NVIDIA RTX 6000D", 156, 11, 84, 112),
    "rtxpro4000": (120, "NVIDIA RTX PRO 4000 Blackwell", 70, 6, 24, 48),
    "rtxpro4500": (120, "NVIDIA RTX PRO 4500 Blackwell", 82, 7, 32, 64),
    "rtxpro5000": (120, "NVIDIA RTX PRO 5000 Blackwell", 110, 8, 48, 96),
    "rtxpro6000": (120, "NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 188, 12, 96, 128),
    "gb10": (121, "NVIDIA GB10", 48, 4, 120, 24),
    "dgxspark": (121, "NVIDIA GB10", 48, 4, 120, 24),
}


def as_product(target: Target, word: str = "") -> Target:
    """The target with the figures of that product, or else of its architecture's usual one."""
    own = {key: figures for key, figures in PRODUCTS.items() if figures[0] == target.sm}
    _, name, multiprocessors, groups, memory, l2_cache = own.get(word) or next(iter(own.values()))
    return replace(
        target,
        product=name,
        multiprocessors=multiprocessors,
        processing_clusters=groups,
        memory_gib=memory,
        l2_cache_mib=l2_cache,
    )


_FAMILY_BUILDS = tuple(replace(gpu, suffix="f") for gpu in _GPUS if gpu.sm >= 100)

TARGETS = {target.name: as_product(target) for target in (*_GPUS, *_FAMILY_BUILDS)}
