"""What a caller can say about how a body is to be read."""

from pcaserve.engine.scaling import Options


class ReadOptions(Options):
    """Overrides for what a reader detects."""
