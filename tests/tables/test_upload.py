import gzip
import random
import tracemalloc
import zlib

import httpx
import pytest

from pcaserve.errors import PcaserveError, TooLargeError
from pcaserve.tables.formats import media_type_in
from pcaserve.tables.limits import Limits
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
        ((CSV, "", "deflate"), "invalid_deflate"),
        ((b"", "", "deflate"), "invalid_deflate"),
        ((zlib.compress(CSV)[:-2], "", "deflate"), "invalid_deflate"),
        ((zlib.compress(CSV)[:-4] + bytes(4), "", "deflate"), "invalid_deflate"),
        ((zlib.compress(CSV) * 2, "", "deflate"), "invalid_deflate"),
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


@pytest.mark.parametrize("wbits", [15, 9, -15], ids=["zlib", "small window", "bare"])
@pytest.mark.parametrize("zeros", [0, 1 << 20, 5_000_001])
@pytest.mark.parametrize("noise", [0, 300_000])
def test_deflate(wbits, zeros, noise):
    plain = random.Random(0).randbytes(noise) + bytes(zeros)
    assert unwrap(zlib.compress(plain, wbits=wbits), "", "Deflate", LIMITS).body == plain


def test_deflate_stops_at_the_limit():
    packed = zlib.compress(bytes(100 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            unwrap(packed, "", "deflate", Limits(2 << 20))
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
