"""Who gets in: keys and their tenants, and the checks that keep foreign web pages out."""

import hashlib
import ipaddress
from functools import lru_cache

from pcaserve.errors import ForbiddenError, UnauthorizedError, quoted
from pcaserve.settings import Settings

DEFAULT_TENANT = "default"


class Access:
    def __init__(self, settings: Settings) -> None:
        # Only digests are compared, so the time that a lookup takes says nothing about any key.
        self._by_digest = {
            hashlib.sha256(key.encode()).digest(): tenant
            for key, tenant in settings.tenants_by_key.items()
        }
        self.tenants = set(self._by_digest.values()) or {DEFAULT_TENANT}
        self._hosts = {_name_of(host.strip()) for host in settings.allowed_hosts.split(",")} - {""}
        self._origins = {origin.encode() for origin in settings.origins}
        self._answers_to = lru_cache(maxsize=64)(self._is_allowed)

    def check_source(self, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"")
        # A page whose name was pointed at this machine is same-origin, so only the name betrays it.
        if not self._by_digest and not self._answers_to(host):
            raise ForbiddenError(
                "host_not_allowed",
                f"This server doesn't answer to {quoted(host.decode('latin-1'))}."
                " Add the name to --allowed-hosts, or set --api-keys.",
            )
        origin = headers.get(b"origin")
        if origin is None:
            # Images and scripts carry no Origin. A link that someone follows is harmless.
            is_foreign = (
                headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
                and headers.get(b"sec-fetch-dest") != b"document"
            )
        else:
            is_own = origin.partition(b"://")[2].lower() == host.lower()
            is_own = is_own and headers.get(b"sec-fetch-site") not in (b"cross-site", b"same-site")
            is_foreign = not (is_own or origin in self._origins or b"*" in self._origins)
        if is_foreign:
            raise ForbiddenError(
                "foreign_origin",
                "Pages from other sites can't use this server, unless --cors-origins lists them."
                " A proxy must pass on Host as it is.",
            )

    def tenant(self, headers: dict[bytes, bytes]) -> str:
        if not self._by_digest:
            return DEFAULT_TENANT
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        tenant = self._by_digest.get(hashlib.sha256(key.strip()).digest())
        if tenant is None or scheme.lower() != b"bearer":
            raise UnauthorizedError("unauthorized", "Send a valid key: Authorization: Bearer KEY.")
        return tenant

    def _is_allowed(self, host: bytes) -> bool:
        name = _name_of(host.decode("latin-1"))
        # Only a name can be pointed elsewhere, so a bare address, such as a pod's, is safe.
        return _is_address(name) or name == "localhost" or name in self._hosts or "*" in self._hosts


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _name_of(host: str) -> str:
    """Without the port."""
    return (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()
