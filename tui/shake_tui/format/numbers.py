"""Numbers and times as people read them."""

_AGES = ((365 * 86400, "y"), (30 * 86400, "mo"), (86400, "d"), (3600, "h"), (60, "m"))


def short(number: float) -> str:
    """At most five characters."""
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{1 if number < size * 99.95 else 0}f}{unit}"
    return f"{number:.0f}"


def file_size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{short(size)[:-1]} {short(size)[-1]}B"


def percent(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "0%"


def age(seconds: float) -> str:
    return next((f"{seconds // span:.0f}{unit} ago" for span, unit in _AGES if seconds >= span), "just now")
