"""The server's settings. Each is a flag, and PCASERVE_<NAME> in the environment."""

from platformdirs import user_data_dir
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from pcaserve.engine.blocks import usable_cpus

ENV_PREFIX = "PCASERVE_"
MB = 1 << 20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", description="the address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="the port to listen on")
    workers: int = Field(
        default_factory=usable_cpus, ge=1, description="processes; by default, one for each CPU"
    )
    store: str = Field(
        default_factory=lambda: user_data_dir("pcaserve"),
        description="the directory for models; by default, in the user's data folder",
    )
    max_body_mb: float = Field(512, gt=0, description="the largest request body, in MiB")
    cache_mb: float = Field(256, ge=0, description="each worker's cache of models, in MiB")
