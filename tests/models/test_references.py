"""Public data, each file as it is, against the answers of R's psych and FactoMineR."""

import json
from urllib.parse import parse_qsl

import numpy as np
import pytest

from tests.support.matrices import close


@pytest.fixture
def case(api, public_data):
    answers = json.loads((public_data / "analysis/expected.json").read_text())

    def fit(name, file, **more):
        options = dict(parse_qsl(answers[name]["options"])) | more
        return api.fit((public_data / file).read_bytes(), **options), answers[name]

    return fit


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("airway", "analysis/airway_counts.csv"),
        ("gasoline", "analysis/gasoline.csv"),
        ("fed_yields", "analysis/fed_yields.csv"),
        ("harman23", "analysis/harman23.csv"),
        ("penguins", "tables/penguins.csv"),
    ],
)
def test_eigenvalues(case, name, file):
    model, wanted = case(name, file)
    field = "explained_variance" if "explained_variance" in wanted else "explained_variance_ratio"
    close(model[field][: len(wanted[field])], wanted[field], 1e-8)
    assert model["n_samples"] == wanted.get("n_samples", model["n_samples"])


def test_a_survey(case):
    model, wanted = case("bfi", "analysis/bfi.csv")
    adequacy = model["adequacy"]
    close(adequacy["kmo"], wanted["kmo"], 1e-8)
    close(adequacy["kmo_by_feature"][0], wanted["kmo_A1"], 1e-8)
    close(adequacy["bartlett"]["chi2"], wanted["bartlett_chi2"], 1e-8)
    close(model["communalities"][0], wanted["communality_A1"], 1e-8)
    close(model["rotated_variance"], wanted["rotated_variances"], 1e-6)
    close(np.abs(model["scores"][0]), np.abs(wanted["first_row_scores"]), 1e-6)
    model, _ = case("bfi", "analysis/bfi.csv", rotation="promax")
    pattern = np.sort(np.abs(model["rotated_loadings"])[:, 0])
    close(pattern, wanted["promax_abs_pattern_A1_sorted"], 1e-6)
    largest = np.abs(np.triu(model["component_correlations"], 1)).max()
    close(largest, wanted["promax_largest_abs_correlation"], 1e-6)


def test_supplementary_columns(case):
    model, wanted = case("decathlon", "tables/decathlon.csv")
    found = model["supplementary"]
    level = found["Competition"]["levels"]["Decastar"]
    ours = [found[name]["correlations"][0] for name in ("Points", "Rank")]
    ours += [level["centre"][0], level["v_test"][0]]
    names = ("Points", "Rank", "Decastar_centre", "Decastar_v_test")
    close(np.sign(ours[0]) * np.array(ours), [wanted[name] for name in names], 1e-8)
