"""What a container platform does to a server: its environment, its mounts and its scrapes."""

import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from pcaserve.api.server import KILL_SECONDS
from pcaserve.settings import Settings
from tests.support.api import Api
from tests.support.matrices import R
from tests.support.server import HttpServer, RedisServer, free_port, pcaserve, program

MANIFEST = Path(__file__).parents[2] / "deploy/kubernetes.yaml"
SERVE = [sys.executable, "-m", "pcaserve", "serve"]


def service_links(name, port):
    """What Kubernetes puts in every pod's environment for a Service."""
    address = f"tcp://127.0.0.1:{port}"
    return {
        f"{name}_SERVICE_HOST": "127.0.0.1",
        f"{name}_SERVICE_PORT": str(port),
        f"{name}_SERVICE_PORT_HTTP": str(port),
        f"{name}_PORT": address,
        f"{name}_PORT_{port}_TCP": address,
        f"{name}_PORT_{port}_TCP_PROTO": "tcp",
        f"{name}_PORT_{port}_TCP_PORT": str(port),
        f"{name}_PORT_{port}_TCP_ADDR": "127.0.0.1",
    }


def test_the_variables_of_services_change_no_setting(monkeypatch):
    defaults = Settings()
    for service in ("PCASERVE", "PCASERVE_STORE", "PCASERVE_DASK"):
        for name, value in service_links(service, 80).items():
            monkeypatch.setenv(name, value)
    assert Settings() == defaults


def test_a_server_starts_beside_a_service_of_its_name(tmp_path):
    # The default port may be taken on this machine, so the server is given another default.
    port = free_port()
    script = (
        "from pcaserve import cli, settings;"
        f"settings.Settings.model_fields['port'].default = {port};"
        "settings.Settings.model_rebuild(force=True); cli.main()"
    )
    command = [sys.executable, "-c", script, "serve", "--store", tmp_path, "--workers", 1]
    with HttpServer(command, port, env=service_links("PCASERVE", 80)) as server:
        Api(server.client).fit(R)


def test_secrets_come_from_files(tmp_path):
    port = free_port()
    with RedisServer(tmp_path) as store:
        (tmp_path / "keys").write_text("red:one,red:two\r\nblue:three\n\n")
        (tmp_path / "url").write_text(f"{store.url}\n")
        env = {
            "PCASERVE_API_KEYS_FILE": str(tmp_path / "keys"),
            "PCASERVE_STORE_FILE": str(tmp_path / "url"),
            "PCASERVE_STORE": str(tmp_path / "unused"),  # the image sets this
        }
        with HttpServer([*SERVE, "--port", port, "--workers", 2], port, env=env) as server:
            Api(server.client).refused("/v1/models", R, 401)
            for key in ("one", "two", "three"):
                Api(server.client, {"authorization": f"Bearer {key}"}).fit(R)
    assert not (tmp_path / "unused").exists()


def test_a_flag_comes_before_a_file(tmp_path):
    with pcaserve(tmp_path, env={"PCASERVE_STORE_FILE": str(tmp_path / "absent")}) as server:
        Api(server.client).fit(R)
    assert list(tmp_path.rglob("*.npy"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "PCASERVE_API_KEYS_FILE"),
        (b"\n", "PCASERVE_API_KEYS_FILE"),
        (b"only-a-secret", "isn't tenant:key"),
        (b"a:secret\xff", "isn't tenant:key"),
    ],
)
def test_a_bad_file_of_keys_never_leaves_the_server_open(tmp_path, monkeypatch, content, words):
    if content:
        (tmp_path / "keys").write_bytes(content)
    monkeypatch.setenv("PCASERVE_API_KEYS_FILE", str(tmp_path / "keys"))
    command = [*SERVE, "--store", tmp_path, "--port", str(free_port()), "--workers", "1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert result.returncode == 1
    assert words in result.stderr
    assert "secret" not in result.stderr
    assert "Traceback" not in result.stderr


def on_a_read_only_root(command, *writable):
    """`command`, in a mount namespace of its own where only those folders can be written to."""
    wrapper = [program("bwrap"), "--ro-bind", "/", "/", "--dev-bind", "/dev/null", "/dev/null"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("this user can't make a mount namespace")
    for folder in writable:
        wrapper += ["--tmpfs", folder]
    return [*wrapper, *command]


@pytest.mark.parametrize("writable", ["the store", "/dev/shm"])
def test_a_read_only_root(tmp_path, writable):
    port = free_port()
    with RedisServer(tmp_path) as redis:
        store, folder = (tmp_path, tmp_path) if writable == "the store" else (redis.url, writable)
        command = [*SERVE, "--port", port, "--workers", 2, "--store", store]
        with HttpServer(on_a_read_only_root(command, folder), port) as server:
            model = Api(server.client).fit(R)
            plot = server.client.get(f"/v1/models/{model['id']}/plots/scree.png")
            assert plot.content.startswith(b"\x89PNG")
            assert "pcaserve_request_seconds_count" in server.client.get("/metrics").text


def test_a_read_only_default_store_is_refused_with_advice(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    command = on_a_read_only_root([*SERVE, "--port", str(free_port())])
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert "--store" in result.stderr


@pytest.mark.parametrize("host", ["10.1.2.3:8000", "[fd00::3]:8000"])
def test_prometheus_scrapes_by_address_and_foreign_pages_cannot(server, host):
    assert server.client.get("/metrics", headers={"host": host}).status_code == 200
    for headers in (
        {"host": host, "origin": "http://pages.example"},
        {"host": host, "origin": "http://10.9.9.9:8000"},
        {"host": host, "sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
        {"host": "10.1.2.3.rebound.example:8000"},
    ):
        for path in ("/metrics", "/v1/models"):
            assert server.client.get(path, headers=headers).status_code == 403


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_the_manifest_follows_the_schema(version):
    for resource in yaml.safe_load_all(MANIFEST.read_text()):
        kubernetes_validate.validate(resource, version, strict=True)


def test_the_manifest_suits_the_server(server):
    deployment, _ = yaml.safe_load_all(MANIFEST.read_text())
    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    pause = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    assert pod["terminationGracePeriodSeconds"] > pause + KILL_SECONDS
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert server.client.get(container[probe]["httpGet"]["path"]).status_code == 200
