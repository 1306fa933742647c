import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api.test_streams import same_model
from tests.jobs.running import ended, fit_command, model_of

LAYOUTS = ["by-pyarrow", "csv", "npy", "in-the-files", "in-the-first-file", "in-a-later-file"]


@pytest.fixture(scope="module", autouse=True)
def layouts(root, frame):
    """The frame under `site` and `year`. Some files have those columns as well."""
    rows = frame.assign(site=np.repeat(["a b/c", "d", None], 1000), year=[2020, 2021] * 1500)
    pq.write_to_dataset(pa.table(rows), root / "hive/by-pyarrow", partition_cols=["site", "year"])
    for number, site in enumerate(["1", "2%2F3", "__HIVE_DEFAULT_PARTITION__"]):
        part = frame[1000 * number : 1000 * (number + 1)]
        whole = part.assign(site=site, year=2020 + number)
        folders = {each: root / f"hive/{each}/site={site}/year={2020 + number}" for each in LAYOUTS}
        for layout in LAYOUTS[1:]:
            folders[layout].mkdir(parents=True)
        part.to_csv(folders["csv"] / "part.csv", index=False)
        np.save(folders["npy"] / "part.npy", part)
        whole.to_parquet(folders["in-the-files"] / "part.parquet")
        (part if number else whole).to_parquet(folders["in-the-first-file"] / "part.parquet")
        (whole if number else part).to_parquet(folders["in-a-later-file"] / "part.parquet")


def set_aside(state):
    return [
        (each["column"], each["column_name"], each["reason"])
        for each in state["input"]["columns_set_aside"]
    ]


@pytest.mark.parametrize(
    "options",
    [{}, {"label": "site", "exclude": ["year"]}, {"label": "year", "max_rows": 3000}],
    ids=str,
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_partitions_are_labels(jobs, frame, layout, options):
    job = jobs.post("/v1/jobs", {"source": f"hive/{layout}", "updatable": True, **options})
    model = model_of(jobs, job)
    same_model(model, jobs.fit(frame.to_numpy()))
    assert set_aside(ended(jobs, job)) == [(5, "site", "label"), (6, "year", "label")]
    for new_rows in (frame[:20].to_csv(index=False), frame[:20].to_numpy()):
        assert len(jobs.apply(model, "transform", new_rows)["scores"]) == 20
        assert jobs.apply(model, "update", new_rows)["n_samples"] == 3020


def test_a_column_of_numbers_in_the_files_can_be_analysed(jobs):
    state = ended(jobs, jobs.post("/v1/jobs", {"source": "hive/in-the-files"}))
    (notice,) = (each for each in state["warnings"] if each["code"] == "column_set_aside")
    assert "'year'" in notice["message"]
    request = {"source": "hive/in-the-files", "features": [*"abcde", "year"]}
    assert set_aside(ended(jobs, jobs.post("/v1/jobs", request))) == [(5, "site", "label")]


def test_a_name_is_decoded_and_a_file_is_no_partition(s3_jobs, root, frame):
    (root / "encoded/site%3Aname=a").mkdir(parents=True)
    frame.to_parquet(root / "encoded/site%3Aname=a/b=1.parquet")
    job = s3_jobs.post("/v1/jobs", {"source": "encoded", "label": "site:name"})
    assert set_aside(ended(s3_jobs, job)) == [(5, "site:name", "label")]


def test_the_command_sees_partitions_in_its_arguments(root, tmp_path):
    folders = (root / "hive/csv").glob("site=*")
    result = fit_command(*folders, "--label", "site", cwd=tmp_path)
    assert "Set aside: 'site' (label)\nSet aside: 'year' (label)" in result.stdout
