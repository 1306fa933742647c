import numpy as np
import pandas as pd
import pytest

from tests.jobs.s3_proxy import S3Proxy
from tests.support.api import Api
from tests.support.matrices import correlated
from tests.support.server import TcpServer, free_port, pcaserve, program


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


@pytest.fixture(scope="session")
def jobs(root):
    with pcaserve(root.parent / "store", "--data-root", root) as server:
        yield Api(server.client)
        assert "Traceback" not in server.log()


@pytest.fixture(scope="session")
def s3_server(root):
    """rclone, with `root` as a bucket, behind a proxy."""
    port = free_port()
    serve = [program("rclone"), "serve", "s3", root.parent, "--addr", f"127.0.0.1:{port}"]
    serve += ["--auth-key", "test-access-key,test-secret-key", "--dir-cache-time", "0s"]
    with TcpServer(serve, port), S3Proxy(port) as proxy:
        yield proxy


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The proxy, which this process and its children are set up to use."""
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    yield s3_server
    s3_server.interfere = None


@pytest.fixture(scope="session")
def s3_jobs(s3_server, tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with pcaserve(store, "--data-root", "s3://root", env=s3_server.env) as server:
        yield Api(server.client)
        assert "Traceback" not in server.log()
