"""One figure, size or age, as people read it."""

from shake_core import short, tr, tr_later

DAY = 86400
_AGES = (
    (365 * DAY, tr_later("{count}y")),
    (30 * DAY, tr_later("{count}mo")),
    (DAY, tr_later("{count}d")),
    (3600, tr_later("{count}h")),
    (60, tr_later("{count}m")),
)


def within(number: int, width: int) -> str:
    """The whole number if it has room, and otherwise a rounded one. It is never cut."""
    return whole if len(whole := f"{number:,}") <= width else short(number)


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "0%"


def age(seconds: float) -> str:
    """Such as `3d`."""
    for span, wording in _AGES:
        if seconds >= span:
            return tr(wording, count=int(seconds // span))
    return tr("now")


def dollars(amount: float) -> str:
    """To the cent, or to two figures where that is less."""
    if 0 < abs(amount) < 0.0001:
        return "<$0.0001"
    return f"${amount:,.{4 if 0 < abs(amount) < 0.01 else 3 if 0 < abs(amount) < 0.1 else 2}f}"
