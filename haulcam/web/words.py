"""Numbers and times as people say them."""


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def brief(count: int) -> str:
    if count < 10_000:
        return f"{count:,}"
    return f"{count / 1e3:g}k" if count < 10**6 else f"{count / 1e6:g}M"


def named(text: str) -> str:
    return text[:1].upper() + text[1:]


def span(seconds: float) -> str:
    minutes = int(max(seconds, 0) // 60)
    if minutes < 60:
        return f"{minutes} min" if minutes else "under 1 min"
    if minutes < 48 * 60:
        hours, minutes = divmod(minutes, 60)
        return f"{hours} h {minutes} min" if minutes and hours < 6 else f"{hours} h"
    return f"{minutes // 1440} days"


def ago(seconds: float | None) -> str:
    """None stands for a time before a power-off of unknown length."""
    if seconds is None:
        return "earlier"
    return "just now" if seconds < 60 else f"{span(seconds)} ago"
