"""The size of an image or a document, from the start of its file."""

from shake_core.model.context import Media


def measure(base64: str, media_type: str) -> Media:
    return Media()
