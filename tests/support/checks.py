"""Assertions that several tests make."""


def assert_adds_up(part):
    assert part.bytes >= 0
    if part.children:
        assert sum(child.bytes for child in part.children) == part.bytes, part.name
    for child in part.children:
        assert_adds_up(child)
