"""The compilers' top-level modules, for code that must tell their frames from the program's."""

COMPILER_MODULES = ("cutlass", "triton", "tilelang")
