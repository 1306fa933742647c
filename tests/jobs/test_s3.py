import os
from itertools import count

import pytest

from pcaserve.errors import PcaserveError
from pcaserve.jobs.files import find
from tests.api.test_streams import same_model
from tests.jobs.running import ended, fit_command, fit_here, model_of
from tests.jobs.s3_proxy import CUT_SHORT, DENY, FAIL, THROTTLE


def test_a_job_equals_the_fit_in_memory(s3_jobs, frame):
    model = model_of(s3_jobs, s3_jobs.post("/v1/jobs", {"source": "rows/*"}))
    same_model(model, s3_jobs.fit(frame.to_numpy()))
    one_file = model_of(s3_jobs, s3_jobs.post("/v1/jobs", {"source": "rows/1.parquet"}))
    assert one_file["n_samples"] == 1000
    assert s3_jobs.refused("/v1/jobs", {"source": "../slow"})["code"] == "invalid_source"


def test_an_object_of_no_bytes_is_passed_over(s3, root, frame):
    (root / "blank-object").mkdir()
    (root / "blank-object/0.parquet").touch()
    frame.to_parquet(root / "blank-object/1.parquet")
    assert fit_here(find("s3://root", "blank-object")).training["input"]["rows_read"] == 3000


@pytest.mark.parametrize("fraction", [0, 0.25, 0.5, 0.875, 0.9996])
def test_a_listed_time_of_any_precision_is_no_change(s3, root, frame, fraction):
    frame.to_parquet(root / "dated.parquet")
    os.utime(root / "dated.parquet", (0, 1e9 + fraction))
    assert fit_here(find("s3://root", "dated.*")).training["input"]["rows_read"] == 3000


def spoil_reads(s3, fault, first, last=float("inf")):
    """Counts from 0. The first read of a file only finds its format; Parquet's reader follows."""
    reads = count()

    def interfere(method, path):
        is_read = method == "GET" and path.endswith((".parquet", "tiny.csv"))
        return fault if is_read and first <= next(reads) <= last else None

    s3.interfere = interfere


@pytest.mark.parametrize(("fault", "times"), [(THROTTLE, 3), (FAIL, 1), (CUT_SHORT, 1)])
def test_a_passing_fault_is_retried(s3, s3_jobs, frame, fault, times):
    spoil_reads(s3, fault, 1, times)
    model = model_of(s3_jobs, s3_jobs.post("/v1/jobs", {"source": "rows/1.parquet"}))
    same_model(model, s3_jobs.fit(frame[:1000].to_numpy()))


def test_an_object_smaller_than_the_error_document_is_retried(s3, root):
    (root / "tiny.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    found = find("s3://root", "tiny.csv")
    spoil_reads(s3, THROTTLE, 0, 1)
    assert fit_here(found).training["input"]["rows_read"] == 3


@pytest.mark.parametrize("first", [0, 1, 5], ids=["start", "footer", "rows"])
@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (THROTTLE, "data_throttled"),
        (DENY, "data_denied"),
        (FAIL, "data_unavailable"),
        (CUT_SHORT, "data_unavailable"),
    ],
)
def test_a_lasting_fault_is_named(s3, monkeypatch, fault, code, first):
    monkeypatch.setattr("pcaserve.jobs.s3.ATTEMPTS", 1)
    spoil_reads(s3, fault, first)
    with pytest.raises(PcaserveError) as caught:
        fit_here(find("s3://root", "rows/1.parquet"))
    assert (caught.value.code, caught.value.file) == (code, "rows/1.parquet")


@pytest.mark.parametrize(("fault", "code"), [(THROTTLE, "data_throttled"), (DENY, "data_denied")])
def test_a_fault_in_opening_is_named(s3, monkeypatch, fault, code):
    """The reply to HEAD has no body, and so only a status."""
    monkeypatch.setattr("pcaserve.jobs.s3.ATTEMPTS", 1)
    found = find("s3://root", "rows")
    s3.interfere = lambda *_: fault
    with pytest.raises(PcaserveError) as caught:
        fit_here(found)
    assert caught.value.code == code


def test_a_denial_reaches_the_caller(s3, s3_jobs, tmp_path):
    spoil_reads(s3, DENY, 1)
    error = ended(s3_jobs, s3_jobs.post("/v1/jobs", {"source": "rows"}))["error"]
    assert error["code"] == "data_denied"
    assert error["detail"].startswith("rows/1.parquet: S3 denied")
    s3.interfere = lambda *_: DENY
    assert s3_jobs.refused("/v1/jobs", {"source": "rows"}, 403)["code"] == "data_denied"
    assert "S3 denied" in fit_command("s3://root/rows", cwd=tmp_path).stderr


def test_credentials_may_be_for_the_root_alone(s3):
    s3.interfere = lambda _, path: None if "deeper" in path else DENY
    assert fit_here(find("s3://root/rows/deeper", "*")).training["input"]["rows_read"] == 1999


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_credentials_are_a_denial(s3, monkeypatch, tmp_path, variable):
    monkeypatch.setenv(variable, "test-mistyped-key")
    assert "S3 denied" in fit_command("s3://root/rows", cwd=tmp_path).stderr
