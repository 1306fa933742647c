"""For each count on standard input, fits the rows in a file and prints the eigenvalues."""

import sys

import numpy as np
from sklearnex.decomposition import PCA

values = np.load(sys.argv[1])
for count in sys.stdin:
    print(PCA(int(count), random_state=0).fit(values).explained_variance_.tolist(), flush=True)
