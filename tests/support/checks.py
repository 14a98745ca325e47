"""Assertions that several tests make."""


def assert_adds_up(part):
    assert part.bytes >= 0
    if part.children:
        assert sum(child.bytes for child in part.children) == part.bytes, part.name
    for child in part.children:
        assert_adds_up(child)


def assert_holds(data, stored):
    """Everything in `stored` is in `data`, which may have gained keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(data[key], value)
    elif isinstance(stored, list):
        for ours, theirs in zip(data, stored, strict=True):
            assert_holds(ours, theirs)
    else:
        assert data == stored
