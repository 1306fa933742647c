"""The fastest peer: scikit-learn behind FastAPI, with raw bodies and orjson both ways."""

import copy
import io
import uuid

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
from fastapi import FastAPI, Request, Response
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

app = FastAPI()
models = {}
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def answer(**fields):
    fields = {
        name: np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value
        for name, value in fields.items()
    }
    body = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


READERS = {
    "text/csv": pd.read_csv,
    "application/x-ndjson": lambda file: pd.read_json(file, lines=True, precise_float=True),
    "application/vnd.apache.parquet": pd.read_parquet,
    "application/vnd.apache.arrow.file": pd.read_feather,
    "application/x-npy": np.load,
    "application/gzip": lambda file: pd.read_csv(file, compression="gzip"),
    XLSX: lambda file: pd.read_excel(file, engine="calamine"),
}


def write_arrow(frame, file):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "csv": lambda frame, file: frame.to_csv(file, index=False),
    "arrow": write_arrow,
    "parquet": pd.DataFrame.to_parquet,
}


def written(scores, format):
    file = io.BytesIO()
    if format == "npy":
        np.save(file, scores)
    else:
        WRITERS[format](pd.DataFrame(scores).rename(columns=str), file)
    return Response(file.getvalue())


async def posted(request):
    body = await request.body()
    if reader := READERS.get(request.headers["content-type"]):
        table = reader(io.BytesIO(body))
        if "name" in getattr(table, "columns", ()):
            del table["name"]
        return np.asarray(table, dtype=float)
    document = orjson.loads(body)
    rows = document["data"]
    if isinstance(rows[0], dict):
        return np.array([list(row.values()) for row in rows], dtype=float)
    rows = np.array(rows, dtype=float)
    if "columns" in document:  # named c0, c1, …, in any order
        rows = rows[:, np.argsort([int(name[1:]) for name in document["columns"]])]
    return rows


def fit_pipeline(rows, n_components, store, solver="auto"):
    pipeline = make_pipeline(StandardScaler(), PCA(n_components, svd_solver=solver))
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
async def fit(
    request: Request, n_components: int | None = None, store: bool = True, missing: str = ""
):
    solver = request.headers.get("x-solver", "auto")
    rows = await posted(request)
    if missing:
        rows = SimpleImputer().fit_transform(rows)
    return answer(**fit_pipeline(rows, n_components, store, solver))


@app.post("/v1/models/{model_id}/transform")
async def transform(model_id: str, request: Request):
    return answer(scores=models[model_id].transform(await posted(request)))


@app.post("/v1/models/{model_id}/transform-to/{format}")
async def transform_to(model_id: str, format: str, request: Request):
    return written(models[model_id].transform(await posted(request)), format)


@app.post("/v1/incremental")
async def fit_incremental(request: Request):
    models["incremental"] = IncrementalPCA().partial_fit(await posted(request))
    return answer(id="incremental")


@app.post("/v1/models/incremental/update")
async def update(request: Request):
    pca = copy.deepcopy(models["incremental"]).partial_fit(await posted(request))
    return answer(components=pca.components_, explained_variance=pca.explained_variance_)


@app.post("/v1/models/{model_id}/inverse-transform")
async def inverse_transform(model_id: str, request: Request):
    return answer(data=models[model_id].inverse_transform(await posted(request)))


@app.post("/v1/models/{model_id}/reconstruct")
async def reconstruct(model_id: str, request: Request):
    rows, pipeline = await posted(request), models[model_id]
    rebuilt = pipeline.inverse_transform(pipeline.transform(rows))
    return answer(data=rebuilt, rmse=np.sqrt(np.mean((rows - rebuilt) ** 2)))


@app.post("/v1/models/{model_id}/diagnose")
async def diagnose(model_id: str, request: Request):
    _, t2, spe = statistics(models[model_id], await posted(request))
    return answer(t2=t2, spe=spe)


def log_shares(rows):
    return np.log2(rows / rows.sum(axis=1, keepdims=True) * 1e4 + 1)


@app.post("/v1/prepared")
async def fit_prepared(request: Request):
    rows = log_shares(await posted(request))
    chosen = np.sort(np.argsort(-rows.var(axis=0))[:10])
    fitted = fit_pipeline(rows[:, chosen], 3, store=True)
    models[fitted["id"]].chosen = chosen
    return answer(**fitted)


@app.post("/v1/own/{model_id}/transform")
async def transform_prepared(model_id: str, request: Request):
    pipeline = models[model_id]
    return answer(scores=pipeline.transform(log_shares(await posted(request))[:, pipeline.chosen]))


def statistics(pipeline, rows):
    scaler, pca = pipeline
    z = scaler.transform(rows)
    scores = pca.transform(z)
    spe = ((z - pca.inverse_transform(scores)) ** 2).sum(axis=1)
    return z, (scores**2 / pca.explained_variance_).sum(axis=1), spe


@app.post("/v1/monitor")
async def fit_monitor(request: Request):
    rows = await posted(request)
    fitted = fit_pipeline(rows, 9, store=True, solver="full")
    pipeline = models[fitted["id"]]
    _, t2, spe = statistics(pipeline, rows)
    pipeline.limits = 1.2 * np.quantile([t2, spe], 0.99, axis=1)
    v, variances = pipeline[1].components_, pipeline[1].explained_variance_
    off = np.eye(rows.shape[1]) - v.T @ v
    pipeline.index = v.T / variances @ v / pipeline.limits[0] + off / pipeline.limits[1]
    return answer(**fitted)


@app.post("/v1/own/{model_id}/diagnose")
async def diagnose_with_causes(model_id: str, request: Request):
    pipeline, rows = models[model_id], await posted(request)
    z, t2, spe = statistics(pipeline, rows)
    over = np.flatnonzero((t2 > pipeline.limits[0]) | (spe > pipeline.limits[1]))
    slopes = z[over] @ pipeline.index
    changes = slopes / pipeline.index.diagonal()
    shares = slopes * changes / np.vecdot(z[over], slopes)[:, None]
    leading = np.argsort(-shares, axis=1)[:, :3]
    wholes = (rows[over], rows[over] - changes * pipeline[0].scale_, shares)
    parts = [leading.tolist(), *(np.take_along_axis(each, leading, 1).tolist() for each in wholes)]
    causes, keys = [[] for _ in rows], ("column", "observed", "expected", "share")
    for row, *found in zip(over.tolist(), *parts, strict=True):
        causes[row] = [dict(zip(keys, each, strict=True)) for each in zip(*found, strict=True)]
    return answer(t2=t2, spe=spe, causes=causes)


@app.post("/v1/lda")
async def fit_lda(request: Request):
    rows, lda = await posted(request), LinearDiscriminantAnalysis()
    scores = lda.fit_transform(rows[:, 1:], rows[:, 0].astype(int))
    models["lda"] = lda
    return answer(id="lda", components=lda.scalings_.T, scores=scores)


@app.post("/v1/models/lda/predict")
async def predict(request: Request):
    probabilities = models["lda"].predict_proba(await posted(request))
    labels = models["lda"].classes_[probabilities.argmax(axis=1)]
    return answer(labels=labels, probabilities=probabilities)


@app.post("/v1/standardize")
async def standardize(request: Request):
    scaler = StandardScaler()
    return answer(
        z=scaler.fit_transform(await posted(request)), mean=scaler.mean_, std=scaler.scale_
    )


@app.post("/v1/normalize")
async def normalize(request: Request):
    scaler = MinMaxScaler()
    normalized = scaler.fit_transform(await posted(request))
    return answer(normalized=normalized, min=scaler.data_min_, max=scaler.data_max_)


@app.post("/v1/covariance")
async def covariance(request: Request):
    rows = await posted(request)
    return answer(covariance=np.cov(rows.T), mean=rows.mean(axis=0))


@app.post("/v1/correlation")
async def correlation(request: Request):
    matrix = np.corrcoef((await posted(request)).T)
    return answer(
        correlation=matrix, redundant_pairs=np.argwhere(np.triu(np.abs(matrix), 1) >= 0.9)
    )


@app.post("/v1/eigen")
async def eigen(request: Request):
    values, vectors = np.linalg.eigh(await posted(request))
    return answer(eigenvalues=values[::-1], eigenvectors=vectors.T[::-1])


@app.post("/v1/svd")
async def svd(request: Request):
    u, values, vt = np.linalg.svd(await posted(request), full_matrices=False)
    return answer(u=u, singular_values=values, vt=vt)


@app.post("/v1/impute")
async def impute(request: Request):
    return answer(data=KNNImputer(n_neighbors=10).fit_transform(await posted(request)))
