import numpy as np
import pytest
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support.matrices import R_SCORES, R, close


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


@pytest.fixture(scope="module")
def model(api):
    return api.fit(R, scaling="none")["id"]


def tensor(rows, binary=True):
    data = triton.InferInput("data", rows.shape, np_to_triton_dtype(rows.dtype))
    return data.set_data_from_numpy(rows, binary_data=binary)


def test_health_and_metadata(client, model):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready(model)
    assert not client.is_model_ready("absent")
    assert client.get_server_metadata()["extensions"] == [
        "binary_tensor_data",
        "model_configuration",
    ]
    assert client.get_model_metadata(model)["outputs"][0]["shape"] == [-1, 2]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False])
def test_infer(client, model, dtype, binary_in, binary_out):
    outputs = [triton.InferRequestedOutput("scores", binary_data=binary_out)]
    result = client.infer(
        model, [tensor(R.astype(dtype), binary_in)], outputs=outputs, request_id="7"
    )
    close(result.as_numpy("scores"), R_SCORES)
    assert result.get_response()["id"] == "7"


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_many_rows_compressed(client, model, binary, algorithm):
    data = tensor(np.tile(R, (50_000, 1)), binary)
    outputs = None if binary else [triton.InferRequestedOutput("scores", binary_data=False)]
    result = client.infer(
        model,
        [data],
        outputs=outputs,
        request_compression_algorithm=algorithm,
        response_compression_algorithm=algorithm,
    )
    close(result.as_numpy("scores"), np.tile(R_SCORES, (50_000, 1)))


@pytest.mark.parametrize("version", ["", "1"])
def test_model_config(client, model, version):
    config = client.get_model_config(model, version)
    assert (config["name"], config["max_batch_size"]) == (model, 0)
    assert config["input"] == [{"name": "data", "data_type": "TYPE_FP64", "dims": [-1, 2]}]
    assert config["output"] == [{"name": "scores", "data_type": "TYPE_FP64", "dims": [-1, 2]}]
    with pytest.raises(InferenceServerException, match="404"):
        client.get_model_config("absent", version)


def test_a_model_has_one_version(client, model):
    assert client.get_model_metadata(model, "1")["versions"] == ["1"]
    close(client.infer(model, [tensor(R)], "1").as_numpy("scores"), R_SCORES)
    assert client.is_model_ready(model, "1")
    assert not client.is_model_ready(model, "2")


def test_the_client_shows_the_cause_of_an_error(client, model):
    with pytest.raises(InferenceServerException, match="The rows have 3 columns"):
        client.infer(model, [tensor(np.ones((1, 3)))])
    with pytest.raises(InferenceServerException, match="column 1 is missing"):
        client.infer(model, [tensor(np.array([[1, np.nan]]))])


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"data": [[6, 8], [0, 0]]}, 200),
        ({"data": [[6, 8, 0, 0], [1]]}, 422),
        ({"data": [6, 8, 0]}, 422),
        ({"data": [6, 8, 0, True]}, 422),
        ({"data": None}, 422),
        ({"shape": [-2, -2]}, 422),
        ({"shape": [10**6, 10**6]}, 413),
        ({"datatype": "BYTES"}, 422),
    ],
)
def test_json_tensors(api, model, change, status):
    data = {"name": "x", "shape": [2, 2], "datatype": "FP64", "data": [6, 8, 0, 0]} | change
    reply = api.request(
        "POST", f"/v2/models/{model}/infer", {"model_name": model, "inputs": [data]}
    )
    assert (reply.status_code, "error" in reply.json()) == (status, status != 200)
