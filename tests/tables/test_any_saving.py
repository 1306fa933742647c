"""A clean table gives one model, however it is saved or cut, and one row alone reads alike."""

import gzip

import numpy as np
import pandas as pd
import pytest

import pcaserve
from pcaserve.errors import PcaserveError
from pcaserve.jobs import clusters, files
from pcaserve.jobs.plan import fit_files
from pcaserve.models.model_options import FileFitOptions
from pcaserve.tables.text import blocks, reader
from tests.support.matrices import close
from tests.tables.samples import LIMITS, WRITERS

pytestmark = pytest.mark.filterwarnings("ignore::pcaserve.PcaserveWarning")
TEXT = ("csv", "tsv", "semicolons", "pipes", "spaces")


def clean_table(random):
    rows, width = random.integers(12, 120), random.integers(2, 8)
    values = random.normal(size=(rows, width)) * 10.0 ** random.integers(0, 4, width)
    frame = pd.DataFrame(
        {f"m{at}": values[:, at].round(random.choice([0, 1, 3, 6])) for at in range(width)}
    )
    frame["m0"] = values[:, 0].round(2)
    if random.random() < 0.3:
        frame["flag"] = np.arange(rows) % 3 == 0
    numbers = frame.to_numpy(float)
    if random.random() < 0.6:
        words = ["NA", "Average", "two words", 'a "b"', "x,y;z", "Sète"]
        frame.insert(random.integers(width + 1), "site", random.choice(words, rows))
    if random.random() < 0.3:
        frame.insert(0, "sample_id", random.permutation(rows))
    return frame, numbers


def job(folder, **options):
    with clusters.connect(None) as cluster:
        found = files.find(str(folder), "part*")
        return fit_files(found, FileFitOptions(**options), LIMITS, cluster, lambda _: None)


@pytest.mark.parametrize("seed", range(200))
def test_one_model(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    frame, numbers = clean_table(random)
    wanted, kind = pcaserve.fit(numbers), random.choice(list(WRITERS))
    monkeypatch.setattr(blocks, "FIRST_BYTES", int(random.choice([200, 1000, 1 << 18])))
    monkeypatch.setattr(reader, "BULK_BYTES", int(random.choice([0, 1 << 16])))
    has_header = kind not in TEXT or "sample_id" in frame or random.random() < 0.7

    def saved(name, rows, with_header=has_header):
        body = WRITERS[kind](rows)
        body = body if with_header else body.partition(b"\n")[2]
        path = tmp_path / f"{name}.{kind}"
        path.write_bytes(gzip.compress(body) if random.random() < 0.2 and kind in TEXT else body)
        return path

    model = pcaserve.fit(saved("whole", frame))
    close(model.scores, wanted.scores, 1e-9)
    for row in random.integers(len(frame), size=4):
        alone = saved("row", frame[row : row + 1], kind not in TEXT or random.random() < 0.5)
        close(model.transform(alone), wanted.scores[row : row + 1], 1e-8)
    if kind != "xlsx":
        cuts = [0, *sorted(random.choice(range(1, len(frame)), 2, replace=False)), len(frame)]
        for at in range(3):
            saved(f"part{at}", frame[cuts[at] : cuts[at + 1]])
        close(job(tmp_path).components, wanted.components, 1e-8)


def write_parts(folder, *texts):
    for at, text in enumerate(texts):
        (folder / f"part{at}.csv").write_text(text)


def test_a_job_s_files_must_agree_in_their_units(tmp_path):
    write_parts(tmp_path, "a,b\n5%,1\n7%,3\n6%,9", "a,b\n5,2\n8,4")
    with pytest.raises(PcaserveError, match=r"part1.csv: Line 2, column 'a' has plain numbers"):
        job(tmp_path)


def test_a_job_s_files_are_judged_together(tmp_path):
    rows = [f"{at},{at % 5},{at % 7},{'late' * (at > 20)}\n" for at in range(1, 30)]
    write_parts(tmp_path, *("n,a,b,note\n" + "".join(part) for part in (rows[:15], rows[15:])))
    assert job(tmp_path).features == ["a", "b"]
    assert job(tmp_path, max_rows=22).n_samples == 22
    (tmp_path / "part2.csv").write_text("n,a,b,note\n31,-999,2,\n")
    with pytest.raises(PcaserveError, match=r"part2.csv: Line 2, column 'a' is -999"):
        job(tmp_path)
