"""Train a LambdaMART ranker that treats new items well, see what that costs, and ship it."""

import os

import lazy_loader

__version__ = "0.2.0"

# By default, LightGBM's threads spin for milliseconds at every split. Beside another busy program,
# that makes training over ten times slower. OpenMP reads this once, when it is loaded.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

# The names are in __init__.pyi, where editors and mypy see them. Each is imported on first use, so
# that `rcrank --help` does not wait for LightGBM and numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
