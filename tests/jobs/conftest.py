import numpy as np
import pandas as pd
import pytest

from tests.support.matrices import correlated


@pytest.fixture(scope="session")
def frame():
    return pd.DataFrame(correlated(3000, 5) + 1e6, columns=list("abcde"))


@pytest.fixture(scope="session")
def root(tmp_path_factory, frame):
    """`rows` holds the frame in three formats. `slow` takes a few seconds to read."""
    root = tmp_path_factory.mktemp("data") / "root"
    (root / "rows/deeper").mkdir(parents=True)
    frame[:1000].to_parquet(root / "rows/1.parquet")
    frame[1000:1001].iloc[:, ::-1].to_csv(root / "rows/2.csv", index=False)
    np.save(root / "rows/deeper/3.npy", np.asfortranarray(frame[1001:]))
    (root / "rows/_SUCCESS").touch()
    (root / "slow").mkdir()
    records = frame.to_json(orient="records", lines=True) * 8
    for number in range(64):
        (root / f"slow/{number}.jsonl").write_text(records)
    return root
