"""The values of `method`."""

from pcaserve.models.methods.base import Method
from pcaserve.models.methods.lda import LdaMethod
from pcaserve.models.methods.pca import PcaMethod
from pcaserve.models.methods.robust import RobustMethod

METHODS: dict[str, type[Method]] = {
    "pca": PcaMethod,
    "robust": RobustMethod,
    "lda": LdaMethod,
}
