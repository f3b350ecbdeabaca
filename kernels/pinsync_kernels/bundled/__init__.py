"""CuTe DSL kernels that hold still, so that pairs can be compared on equal terms.

`fp4`, `fp8` and `references` need only torch. The other modules import the DSL and QuACK.
"""
