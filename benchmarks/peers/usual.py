"""The peer that most people would write: scikit-learn behind FastAPI, with pydantic bodies."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.tuned import answer, fit_pipeline, health, models

app = FastAPI()
app.get("/healthz")(health)


class Rows(BaseModel):
    data: list[list[float]]


@app.post("/v1/models")
def fit(rows: Rows, n_components: int | None = None, store: bool = True):
    return answer(**fit_pipeline(np.array(rows.data), n_components, store))


@app.post("/v1/models/{model_id}/transform")
def transform(model_id: str, rows: Rows):
    return answer(scores=models[model_id].transform(np.array(rows.data)))
