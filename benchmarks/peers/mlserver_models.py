"""Run in MLServer's own environment: fit a pipeline for each NAME-K.npy in a folder."""

import json
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

for rows in Path(sys.argv[1]).glob("*.npy"):
    folder = rows.with_suffix("")
    folder.mkdir()
    pca = PCA(int(folder.name.rpartition("-")[2]))
    joblib.dump(make_pipeline(StandardScaler(), pca).fit(np.load(rows)), folder / "model.joblib")
    settings = {
        "name": folder.name,
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": "./model.joblib"},
    }
    (folder / "model-settings.json").write_text(json.dumps(settings))
