import numpy as np
import pytest

from tests.support.matrices import R, close, correlated, like, with_spectrum


def test_chaining_the_steps_gives_the_fit(api, wine):
    z = api.post("/v1/standardize", wine)["z"]
    eigen = api.post("/v1/eigen", api.post("/v1/covariance", z)["covariance"])
    model = api.fit(wine, store=False)
    close(eigen["eigenvalues"], model["explained_variance"])
    close(eigen["eigenvectors"], model["components"])


def test_normalize(api):
    rows = [
        [1e15, 1e-20, 0.3, -1.7e308],
        [1e15 + 1, 2e-20, 0.1 + 0.2, 0],
        [1e15 + 2, 3e-20, 0.3, 1.7e308],
    ]
    reply = api.post("/v1/normalize", rows)
    close(reply["normalized"], [[0, 0, 0, 0], [0.5, 0.5, 0, 0.5], [1, 1, 0, 1]])
    assert (reply["constant_features"], reply["min"][0], reply["max"][0]) == ([2], 1e15, 1e15 + 2)
    assert api.post("/v1/normalize", [[1], [4]], low=0.1, high=0.7)["normalized"] == [[0.1], [0.7]]
    api.refused("/v1/normalize", R, low=1, high=1)


def test_covariance(api):
    close(api.post("/v1/covariance", R + 1.7e9, ddof=0)["covariance"], np.cov(R.T, ddof=0), 1e-14)
    assert api.post("/v1/covariance", [[1], [1]])["covariance"] == [[0]]
    for factor in (1e160, 1e-170):
        assert api.refused("/v1/covariance", R * factor)["code"] == "out_of_range"


def test_correlation_and_redundant_pairs(api):
    rows = [[1, 7, -2e200, 1], [2, 7, -4e200, 2.5], [3, 7, -6e200, 3], [4, 7, -8e200, 4]]
    reply = api.post("/v1/correlation", {"data": rows, "columns": list("abcd")})
    matrix, pairs = np.array(reply["correlation"]), reply["redundant_pairs"]
    assert matrix.diagonal().tolist() == [1, 0, 1, 1]
    assert not matrix[1].any()
    assert (matrix == matrix.T).all()
    assert pairs[0] == {"a": 0, "b": 2, "a_name": "a", "b_name": "c", "r": pytest.approx(-1)}
    assert len(pairs) == 3
    assert len(api.post("/v1/correlation", rows, threshold=1)["redundant_pairs"]) == 1


@pytest.mark.parametrize("path", ["covariance", "correlation", "models?include=steps"])
def test_a_square_answer_too_large_is_refused(api, path):
    assert api.refused(f"/v1/{path}", correlated(3, 50_000), 413)["code"] == "too_many_cells"


def test_eigen(api):
    reply = api.post("/v1/eigen", [[0, 2], [2, 0]])
    close(reply["eigenvalues"], [2, -2])
    close(reply["eigenvectors"], np.array([[1, 1], [1, -1]]) / 2**0.5)
    assert len(api.post("/v1/eigen", np.eye(3), n_components=2)["eigenvectors"]) == 2
    problem = api.refused("/v1/eigen", [[1, 2], [3, 4]])
    assert (problem["code"], problem["row"], problem["column"]) == ("not_symmetric", 0, 1)
    assert api.refused("/v1/eigen", R)["code"] == "not_symmetric"


@pytest.mark.parametrize(
    "values", [correlated(9, 4), correlated(1, 5), with_spectrum(9, 3, [1, 1e-5, 1e-11])]
)
def test_svd(api, values):
    reply = api.post("/v1/svd", values)
    u, vt = np.array(reply["u"]), np.array(reply["vt"])
    close(reply["singular_values"], np.linalg.svd(values, compute_uv=False))
    close(u * reply["singular_values"] @ vt, values)
    close(u.T @ u, np.eye(u.shape[1]))
    assert "approximation" not in reply


def test_an_image_s_error_falls_as_the_dropped_eigenvalues_predict(api):
    from sklearn.datasets import load_digits

    image = np.block([list(row) for row in load_digits().images[:64].reshape(8, 8, 8, 8)])
    model = api.fit(image, scaling="none", ddof=0)
    for rank in (1, 5, 10):
        reply = api.apply(model, "reconstruct", image, n_components=rank)
        close(reply["rmse"], np.sqrt(sum(model["explained_variance"][rank:]) / 64))
        close(
            api.post("/v1/svd", image, center=True, n_components=rank)["approximation"],
            reply["data"],
        )


def test_reconstruction_denoises(api):
    random = np.random.default_rng(0)
    truth = random.standard_normal((300, 2)) @ random.standard_normal((2, 30)) + 50
    noisy = truth + 0.3 * random.standard_normal(truth.shape)
    model = api.fit(noisy, n_components=2, scaling="none", whiten=True, unit_length=True)
    assert np.std(api.apply(model, "reconstruct", noisy)["data"] - truth) < 0.1


def test_impute(api):
    reply = api.post("/v1/impute", [[1, 2], [2, None], [3, 8]], method="mean")
    assert (reply["data"], reply["imputed"]) == ([[1, 2], [2, 5], [3, 8]], [[1, 1]])
    problem = api.refused("/v1/impute", [{"a": 1, "b": None}, {"a": 2, "b": None}])
    assert (problem["code"], problem["column_name"]) == ("empty_column", "b")


@pytest.mark.parametrize("method", ["mean", "knn", "iterative"])
def test_a_fit_fills_gaps_as_impute_does(api, method):
    values = correlated(40, 5)
    values[[3, 9], [0, 2]] = np.nan
    model = api.fit(values, missing=method, store=False)
    close(model["scores"], api.fit(api.post("/v1/impute", values, method=method)["data"])["scores"])
    assert (model["input"]["missing_cells"], model["input"]["imputed_rows"]) == (2, [3, 9])


def test_drop_says_which_rows_went(api):
    rows = [[6, 8], [None, 1], [-6, -8], [-4, 3], [-200, 0], [4, -3]]
    options = {"missing": "drop", "na_values": -200, "scaling": "none"}
    model = api.fit(rows, **options)
    assert (model["input"]["dropped_rows"], model["index"]) == ([1, 4], [0, 2, 3, 5])
    text = api.request("POST", "/v1/models", rows, format="csv", **options).text
    assert [line.split(",")[0] for line in text.split()] == ["row_id", "0", "2", "3", "5"]
    api.refused("/v1/models", rows, format="npy", **options)

    assert (
        api.refused(f"/v1/models/{model['id']}/transform", [[-200, 1]])["code"] == "missing_value"
    )
    reply = api.apply(model, "transform", [[6, 8], [-200, 0]], missing="model")
    assert reply["input"]["imputed_rows"] == [1]
    close(reply["scores"], [[10, 0], [0, 0]])


@pytest.mark.parametrize("solver", ["eigh", "svd", "truncated"])
@pytest.mark.parametrize("shape", [(12, 4), (5, 9)])
def test_a_weight_is_a_count_of_copies(api, solver, shape):
    values, counts = correlated(*shape), np.arange(shape[0]) % 4
    values[0] = 1e30  # of weight 0
    weighted = api.fit(np.c_[counts, values], weights=0, solver=solver)
    copied = api.fit(np.repeat(values, counts, axis=0))
    for name in ("n_samples", "mean", "std", "components", "explained_variance", "singular_values"):
        close(weighted[name], copied[name])


def test_choosing_columns(api):
    table = {
        "columns": ["id", "a,b", "c", "kind", "w"],
        "data": np.c_[range(4), R, [1, 1, 2, 2], [1, 1, -1, 1]],
    }
    model = api.fit(table, label="kind", exclude="w")
    assert (model["features"], model["index"]) == (["a,b", "c"], [0, 1, 2, 3])
    assert [each["reason"] for each in model["input"]["columns_set_aside"]] == [
        "id",
        "label",
        "not_selected",
    ]
    assert api.fit(table, features="c,a,b,id")["features"] == ["c", "a,b", "id"]
    assert "Did you mean 'kind'?" in api.refused("/v1/models", table, label="Kinds")["detail"]
    problem = api.refused("/v1/models", table, weights="w")
    assert (problem["code"], problem["row"], problem["column"]) == ("invalid_weights", 2, 4)


def test_a_dominant_column_is_pointed_out(api, wine):
    (warning,) = api.fit(wine, scaling="none")["warnings"]
    assert warning["code"] == "dominant_column"
    assert "proline" in warning["message"]
    assert not api.fit(wine)["warnings"]


def test_suggestions_are_what_select_would_keep(api, wine):
    model = api.fit(wine, include="suggestions", n_components=1)
    assert api.get(f"/v1/models/{model['id']}")["suggestions"] == model["suggestions"]
    for rule, count in model["suggestions"].items():
        assert api.fit(wine, select=rule)["n_components"] == count


def test_factominer_s_decathlon(api, public_data, expected):
    wanted = expected["decathlon"]
    body = (public_data / "tables/decathlon.csv").read_bytes()
    model = api.fit(
        body, features=wanted["variables"], ddof=0, include="loadings,contributions,cos2"
    )
    correlations = np.array([wanted[f"variable_correlation_dim{at}"] for at in (1, 2)])
    close(model["explained_variance"], wanted["eigenvalues"], 1e-7)
    close(like(model["loadings"][:2], correlations), correlations, 1e-6)
    close(
        np.array(model["contributions"][:3]) * 100,
        [wanted[f"variable_contrib_dim{at}"] for at in (1, 2, 3)],
        2e-5,
    )
    close(model["cos2"][0], wanted["variable_cos2_dim1"], 1e-3)
    for name, (score, contribution, cos2) in wanted["rows_dim1_score_contrib_cos2"].items():
        at = model["index"].index(name)
        found = (
            abs(model["scores"][at][0]),
            100 * model["row_contributions"][at][0],
            model["row_cos2"][at][0],
        )
        assert found == pytest.approx((abs(score), contribution, cos2), abs=5e-4)


def test_r_s_varimax(api, public_data, expected):
    wanted = np.array(expected["usarrests"]["varimax_loadings_by_component"])
    model = api.fit(
        (public_data / "tables/USArrests_R.csv").read_bytes(), n_components=2, rotation="varimax"
    )
    close(like(model["rotated_loadings"], wanted), wanted, 1e-6)
