"""Keep coupled CuTe DSL packages in step, and prove each pair with real kernels."""

__version__ = "0.1.0"
