"""How well each method fills hidden cells of real data: `python -m benchmarks.imputation`."""

import numpy as np
from sklearn import datasets

from pcaserve.engine.impute import ImputeOptions, impute
from pcaserve.engine.sample import Sample

METHODS = {
    "`mean`": ImputeOptions(method="mean"),
    "`knn`": ImputeOptions(),
    "`knn`, `donors=row`": ImputeOptions(donors="row"),
    "`iterative`": ImputeOptions(method="iterative"),
}
TABLES = {
    "Iris": datasets.load_iris().data,
    "Wine": datasets.load_wine().data,
    "Diabetes": datasets.load_diabetes(scaled=False).data,
    "Breast cancer": datasets.load_breast_cancer().data,
}


def error(truth, options, seed):
    hidden = np.random.default_rng(seed).random(truth.shape) < 0.1
    filled = impute(Sample(np.where(hidden, np.nan, truth)), options)
    return np.sqrt(np.mean(((filled - truth) / truth.std(axis=0))[hidden] ** 2))


if __name__ == "__main__":
    print("| Table |", " | ".join(METHODS), "|\n|---|" + "---|" * len(METHODS))
    for name, truth in TABLES.items():
        errors = (
            np.mean([error(truth, how, seed) for seed in range(10)]) for how in METHODS.values()
        )
        size = "{} × {}".format(*truth.shape)
        print(f"| {name}, {size} |", " | ".join(f"{each:.2f}" for each in errors), "|")
