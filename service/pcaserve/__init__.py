"""Principal component analysis, as a REST service and from Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pcaserve.errors import PcaserveError, PcaserveWarning

if TYPE_CHECKING:
    from pcaserve.models.library import Model, fit, load

__all__ = ["Model", "PcaserveError", "PcaserveWarning", "fit", "load"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """These wait for their first use, so that the store's small writer process needs no numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'pcaserve' has no attribute {name!r}")
    return getattr(import_module("pcaserve.models.library"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
