"""Numbers of things, as messages give them."""


def counted(number: int, one: str, many: str = "") -> str:
    """Such as "1 photo" or "1,200 photos". `many` is needed only where it is not `one` with an s."""
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"
