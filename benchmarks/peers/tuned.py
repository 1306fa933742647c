"""The fastest peer: scikit-learn behind FastAPI, with raw bodies and orjson both ways."""

import uuid

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

app = FastAPI()
models = {}


def answer(**fields):
    fields = {
        name: np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value
        for name, value in fields.items()
    }
    body = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


async def posted(request):
    return np.array(orjson.loads(await request.body())["data"], dtype=float)


def fit_pipeline(rows, n_components, store):
    pipeline = make_pipeline(StandardScaler(), PCA(n_components))
    scores = pipeline.fit_transform(rows)
    model_id = uuid.uuid4().hex
    if store:
        models[model_id] = pipeline
    scaler, pca = pipeline[0], pipeline[1]
    return {
        "id": model_id,
        "mean": scaler.mean_,
        "std": scaler.scale_,
        "components": pca.components_,
        "explained_variance": pca.explained_variance_,
        "explained_variance_ratio": pca.explained_variance_ratio_,
        "singular_values": pca.singular_values_,
        "scores": scores,
    }


@app.get("/healthz")
async def health():
    return answer(status="ok")


@app.post("/v1/models")
async def fit(request: Request, n_components: int | None = None, store: bool = True):
    return answer(**fit_pipeline(await posted(request), n_components, store))


@app.post("/v1/models/{model_id}/transform")
async def transform(model_id: str, request: Request):
    return answer(scores=models[model_id].transform(await posted(request)))
