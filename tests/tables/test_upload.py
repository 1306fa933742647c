import gzip

import httpx
import pytest

from pcaserve.errors import PcaserveError
from pcaserve.tables.formats import media_type_in
from pcaserve.tables.upload import Upload, is_wrapped, unwrap
from tests.tables.samples import LIMITS

CSV = b"a,b\r\n1,2\r\n"
PACKED = gzip.compress(CSV)


def form(files, **fields):
    request = httpx.Request("POST", "http://test", files=files, data=fields)
    return request.read(), request.headers["content-type"], ""


@pytest.mark.parametrize(
    ("sent", "upload"),
    [
        ((PACKED, "Text/CSV; charset=utf-8", "GZIP"), Upload(CSV, "text/csv", [], "utf-8")),
        ((PACKED, "application/gzip", ""), Upload(CSV, "", [])),
        ((CSV, "", "identity"), Upload(CSV, "", [])),
        (form({"file": CSV}, label=["a", "é"]), Upload(CSV, "", [("label", "a"), ("label", "é")])),
        (form({"any": ("t.csv.gz", PACKED)}), Upload(CSV, "", [])),
    ],
)
def test_unwrapping(sent, upload):
    body, content_type, encoding = sent
    assert encoding or is_wrapped(body, media_type_in(content_type))
    assert unwrap(*sent, LIMITS) == upload


def test_a_plain_body_is_not_wrapped():
    assert not is_wrapped(CSV, "text/csv")
    assert is_wrapped(PACKED, "text/csv")


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        ((CSV, "", "gzip"), "invalid_gzip"),
        ((PACKED[:-4], "", ""), "invalid_gzip"),
        ((CSV, "", "br"), "unknown_encoding"),
        ((CSV, "multipart/form-data", ""), "invalid_multipart"),
        (
            (form({"file": CSV})[0][:-20], "multipart/form-data; boundary=x", ""),
            "invalid_multipart",
        ),
        (form({"a": CSV, "b": CSV}), "invalid_form"),
    ],
)
def test_refusals(sent, code):
    with pytest.raises(PcaserveError) as caught:
        unwrap(*sent, LIMITS)
    assert caught.value.code == code
