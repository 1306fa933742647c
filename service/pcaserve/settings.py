"""The server's settings. Each is a flag, and PCASERVE_<NAME> in the environment."""

import ipaddress
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from platformdirs import user_data_dir
from pydantic import Field, SecretStr, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from pcaserve.engine.machine import usable_cpus

ENV_PREFIX = "PCASERVE_"
MB = 1 << 20
SECRETS = ("api_keys", "store")  # PCASERVE_<NAME>_FILE may name a file that holds one
_TENANT_AND_KEY = re.compile(r"([a-z0-9][a-z0-9_-]{0,39}):([!-~]+)")
_BETWEEN_KEYS = re.compile(r"[,\n]\s*")
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[a-z0-9_.:\[\]-]+")
_USUAL_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = Field("127.0.0.1", description="the address to listen on")
    port: int = Field(8000, ge=1, le=65535, description="the port to listen on")
    root_path: str = Field(
        "", pattern=r"^(/[\w.~-]+)*/?$", description="a prefix that a proxy adds, such as /pca"
    )
    workers: int = Field(
        default_factory=usable_cpus, ge=1, description="processes; by default, one for each CPU"
    )
    store: str = Field(
        default_factory=lambda: user_data_dir("pcaserve"),
        description="a directory, by default in the user's data folder, or a redis:// URL",
        repr=False,
    )
    quota_mb: float | None = Field(
        None, gt=0, le=1e12, description="each tenant's stored models, in MiB"
    )
    cache_mb: float = Field(256, ge=0, description="each worker's cache of models, in MiB")

    api_keys: SecretStr | None = Field(None, description="tenant:key,tenant:key,…")
    no_auth: bool = Field(False, description="listen beyond loopback without keys")
    allowed_hosts: str = Field(
        "", description="without keys, the Host names to answer to besides localhost; or *"
    )
    cors_origins: str = Field(
        "", description="the origins whose pages may call, such as https://app.example; or *"
    )

    max_body_mb: float = Field(512, gt=0, description="the largest request body, in MiB")
    max_stream_mb: float = Field(1 << 20, gt=0, description="the same with stream=true")
    max_work: float = Field(2e13, gt=0, description="the most multiply-adds for one request")
    memory_mb: float | None = Field(
        None, gt=0, description="for all workers; by default, the container's or the machine's"
    )
    stall_seconds: float = Field(30, gt=0, description="how long a transfer may stand still")
    access_log: bool = Field(True, description="a line of JSON on stdout for each request")

    data_root: str | None = Field(None, description="the folder or s3:// prefix that jobs read")
    dask: str | None = Field(None, description="a Dask scheduler for jobs, such as tcp://host:8786")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The first has its way. A file comes before a variable, which an image may have set."""
        return init_settings, InitSettingsSource(settings_cls, _secrets_in_files()), env_settings

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_address(cls, port: object) -> object:
        """Kubernetes sets PCASERVE_PORT to the address of a Service that is named pcaserve."""
        if isinstance(port, str) and port.startswith("tcp://"):
            raise PydanticUseDefault
        return port

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        _tenants_by_key(keys)
        return keys

    @field_validator("root_path")
    @classmethod
    def _without_last_slash(cls, path: str) -> str:
        return path.rstrip("/")

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _check_origins(cls, origins: str | list[str]) -> str:
        listed = origins.split(",") if isinstance(origins, str) else origins
        tidy = [origin.strip().rstrip("/").lower() for origin in listed if origin.strip()]
        if not all(map(_ORIGIN.fullmatch, tidy)):
            raise ValueError("an origin is scheme://host or scheme://host:port, without a path")
        # Browsers leave the usual ports out.
        return ",".join(_USUAL_PORT.sub(r"\1\2", origin) for origin in tidy)

    @property
    def origins(self) -> list[str]:
        return self.cors_origins.split(",") if self.cors_origins else []

    @cached_property
    def tenants_by_key(self) -> dict[str, str]:
        return _tenants_by_key(self.api_keys)

    @property
    def is_exposed(self) -> bool:
        """Whether other machines could call without a key, and nobody has said that they may."""
        return not (is_loopback(self.host) or self.api_keys or self.no_auth)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _secrets_in_files() -> dict[str, str]:
    secrets = {}
    for name in SECRETS:
        variable = f"{ENV_PREFIX}{name.upper()}_FILE"
        if not (path := os.environ.get(variable)):
            continue
        try:
            secrets[name] = Path(path).read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:  # its text has the path, which might be the secret by mistake
            raise SettingsError(f"{variable} can't be read: {error.strerror}.") from None
        if not secrets[name]:
            raise SettingsError(f"{variable} names an empty file.")
    return secrets


def _tenants_by_key(keys: SecretStr | None) -> dict[str, str]:
    tenants: dict[str, str] = {}
    entries = [] if keys is None else _BETWEEN_KEYS.split(keys.get_secret_value().strip())
    for number, entry in enumerate(entries, 1):
        if not (match := _TENANT_AND_KEY.fullmatch(entry.strip())):
            raise ValueError(
                f"entry {number} isn't tenant:key, with a tenant of a-z, 0-9, - and _,"
                " and a key of ASCII without spaces"
            )
        if tenants.setdefault(match[2], match[1]) != match[1]:
            raise ValueError(f"entry {number} has the key of another tenant")
    return tenants
