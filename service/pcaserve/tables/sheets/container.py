"""What a workbook's container shows before calamine opens it: zip, or OLE for xls."""

import io
import re
import zipfile
from typing import Literal

from pcaserve.tables.limits import Limits
from pcaserve.tables.sheets.messages import has_password, no_workbook

Kind = Literal["xlsx", "xls", "ods"]

_OLE_MAGIC = b"\xd0\xcf\x11\xe0"
# In xls: the record BOF, perhaps WriteProtect, and then FilePass.
_ENCRYPTED_XLS = re.compile(rb"\x09\x08\x10\0.{16}(\x86\0\0\0)?\x2f\0", re.DOTALL)
_may_be_sheet = re.compile(r"(?i)(xl/.*sheet[^/]*|content)\.xml").fullmatch
_READ_BYTES = 1 << 18


def checked_kind(body: bytes, limits: Limits) -> Kind:
    """Refuses other documents, and an archive that declares more than the limit."""
    if body.startswith(_OLE_MAGIC):
        return "xls"
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        kind = _kind(archive)
        limits.check_expansion(sum(part.file_size for part in archive.infolist()))
    return kind


def explain_ole(body: bytes) -> None:
    """Raise the reason why an OLE file is no readable xls, if its bytes show one."""
    if "EncryptedPackage".encode("utf-16-le") in body or _ENCRYPTED_XLS.search(body):
        raise has_password()
    for stream in ("WordDocument", "PowerPoint Document"):
        if stream.encode("utf-16-le") in body:
            raise no_workbook()


def mentions(body: bytes, word: bytes) -> bool:
    """Whether any sheet in the archive has the word."""
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        names = [name for name in archive.namelist() if _may_be_sheet(name)]
        return any(_has_word(archive, name, word) for name in names)


def _has_word(archive: zipfile.ZipFile, name: str, word: bytes) -> bool:
    with archive.open(name) as part:
        text = b""
        while piece := part.read(_READ_BYTES):
            text = text[-len(word) :] + piece
            if word in text:
                return True
    return False


def _kind(archive: zipfile.ZipFile) -> Kind:
    names = archive.namelist()
    if any(name.lower().endswith("workbook.xml") for name in names):
        return "xlsx"
    if "mimetype" not in names or not _has_word(archive, "mimetype", b"opendocument.spreadsheet"):
        raise no_workbook()
    if _has_word(archive, "META-INF/manifest.xml", b"encryption-data"):
        raise has_password()
    return "ods"
