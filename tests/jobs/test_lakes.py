"""Delta Lake and Iceberg tables are written by their own libraries. Hudi's is only laid out."""

import shutil

import pyarrow as pa
import pyarrow.dataset
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from pcaserve.errors import PcaserveError
from pcaserve.jobs.files import find
from tests.jobs.running import fit_command, model_of

# Each table's folder, and the folder of one partition.
TABLES = {
    "Delta Lake": ("lakes/delta/table", "site=a"),
    "Iceberg": ("lakes/iceberg/table", "data/site=a"),
    "Hudi": ("lakes/hudi/table", "site=a"),
}


@pytest.fixture(scope="module", autouse=True)
def tables(root, frame):
    rows = pa.Table.from_pandas(frame[:200].assign(site=["a", "b"] * 100))
    delta = root / "lakes/delta/table"
    write_deltalake(delta, rows, partition_by=["site"])
    write_deltalake(delta, rows[:100], mode="overwrite")

    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=(root / "lakes").as_uri())
    catalog.create_namespace("iceberg")
    iceberg = catalog.create_table("iceberg.table", rows.schema)
    with iceberg.update_spec() as spec:
        spec.add_identity("site")
    iceberg.append(rows)
    iceberg.overwrite(rows[:100])
    catalog.close()

    hudi = root / "lakes/hudi/table"
    (hudi / ".hoodie").mkdir(parents=True)
    (hudi / ".hoodie/hoodie.properties").write_text("hoodie.table.type=COPY_ON_WRITE\n")
    (hudi / "site=a").mkdir()
    for commit in ("20240101000000000", "20240102000000000"):
        frame[:100].to_parquet(hudi / f"site=a/5f3c-0_0-1-1_{commit}.parquet")


@pytest.mark.parametrize("server", ["jobs", "s3_jobs"])
@pytest.mark.parametrize("kind", TABLES)
def test_no_way_into_a_table_is_fitted(request, root, server, kind):
    api = request.getfixturevalue(server)
    table, partition = TABLES[kind]
    one_file = next((root / table / partition).glob("*.parquet")).relative_to(root)
    for source in [
        table,
        f"{table}/**/*.parquet",
        f"{table}/{partition}",
        f"{table}/{partition}".rpartition("/")[0],
        table.rpartition("/")[0],
        table.replace("lakes", "lak*"),
        str(one_file),
    ]:
        problem = api.refused("/v1/jobs", {"source": source})
        assert problem["code"] == "versioned_table"
        assert kind in problem["detail"]
        assert str(root) not in problem["detail"]


@pytest.mark.parametrize("kind", TABLES)
def test_the_root_may_lie_inside_the_table(s3, root, kind):
    for base in (root, "s3://root"):
        with pytest.raises(PcaserveError, match=kind):
            find("/".join([str(base), *TABLES[kind]]), "*")


def test_the_command_refuses_too(s3, root, tmp_path):
    partition = root / "lakes/delta/table/site=a"
    (tmp_path / "link").symlink_to(partition)
    for sources in (["link"], partition.glob("*.parquet"), ["s3://root/lakes/delta"]):
        assert "Delta Lake" in fit_command(*sources, cwd=tmp_path).stderr


@pytest.mark.parametrize("server", ["jobs", "s3_jobs"])
def test_an_export_beside_the_tables_is_fitted(request, root, server):
    api, export = request.getfixturevalue(server), root / "lakes/export"
    shutil.rmtree(export, ignore_errors=True)
    current = DeltaTable(root / "lakes/delta/table").to_pyarrow_dataset()
    pyarrow.dataset.write_dataset(current, export, format="parquet")
    (export / "metadata").mkdir()
    (export / "metadata/survey.metadata.json").write_text("{}")
    job = api.post("/v1/jobs", {"source": "lakes/e*/*.parquet"})
    assert model_of(api, job)["n_samples"] == 100
