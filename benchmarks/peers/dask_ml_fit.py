"""Run in dask-ml's own environment: fit the .npy files in a folder; print the time and result."""

import json
import sys
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from dask_ml.decomposition import PCA

files = sorted(Path(sys.argv[1]).glob("*.npy"))
shape = np.load(files[0], mmap_mode="r").shape
start = time.perf_counter()
rows = da.concatenate(
    [da.from_delayed(dask.delayed(np.load)(file), shape, float) for file in files]
)
variances = PCA(10, svd_solver="full").fit(rows).explained_variance_
print(json.dumps([time.perf_counter() - start, variances.tolist()]))
