import zlib
from base64 import b64encode
from io import BytesIO

import pytest
from PIL import Image

from shake_core.model.context import Media
from shake_core.tokens.media import PDF, measure


def encoded(kind, **options):
    file = BytesIO()
    Image.effect_noise((321, 123), 50).convert("RGB").save(file, kind, **options)
    return b64encode(file.getvalue()).decode()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("png", {}),
        ("gif", {}),
        ("jpeg", {}),
        ("jpeg", {"progressive": True, "icc_profile": bytes(50_000)}),
        ("webp", {}),
        ("webp", {"lossless": True}),
        ("webp", {"exif": b"Exif\0\0" + bytes(40)}),
    ],
)
def test_an_image_is_measured_in_pixels(kind, options):
    assert measure(encoded(kind, **options), f"image/{kind}") == Media(321, 123)


def test_a_document_is_measured_in_pages():
    pages = [Image.new("RGB", (10, 10))] * 6
    assert measure(encoded("pdf", save_all=True, append_images=pages), PDF) == Media(pages=7)


def test_pages_are_found_in_compressed_object_streams():
    objects = zlib.compress(b"<</Type/Pages/Count 3>>" + b"<</Type/Page/Parent 1 0 R>>" * 3)
    pdf = b"%PDF-1.5\n9 0 obj<</Type/ObjStm/N 4/Filter/FlateDecode>>stream\r\n" + objects + b"\nendstream"
    assert measure(b64encode(pdf).decode(), PDF) == Media(pages=3)


@pytest.mark.parametrize("media_type", ["image/png", PDF])
@pytest.mark.parametrize("data", ["", "A", "not base64 é \ud83d", "iVBORw0KGgo=", "/9j/4AAQ", "A" * 9000])
def test_what_cannot_be_read_has_no_size(data, media_type):
    assert measure(data, media_type) == Media()
