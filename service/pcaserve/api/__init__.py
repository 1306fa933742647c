"""The HTTP interface."""

from pcaserve.api.app import create_app

__all__ = ["create_app"]
