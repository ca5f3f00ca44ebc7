"""Damaging a file at random: as text, as bytes, or as the values that it holds."""

import copy
import re

ODD = [
    *b'null true [] {} "" 0 -1 1e308 -1e308 1e-320 1e999 nan inf 2 0.5'.split(),
    *b'. .. / \\ ~ * : # , ; = " "default" 1979-05-27 07:32:00'.split(),
    *(b"9" * 30, b"9" * 5000, b"[" * 3000, b"\0", b"\xff", b"\n", b"", b'"\\ud800"', b'"\\u0000"'),
    *(b"[[]]", b"[[1]]", b"[1, 2]", b'{"a": 1}', b"*a", b"&a", b"!!set", b"&#0;", b"x" * 300),
    *"mask circle point skeleton __ignore__ train C: // ² {a=1} [{}] 999999999".encode().split(),
    b'{"counts": "0`0n2", "size": [50, 80]}',
    b'{"counts": [0, 4000], "size": [50, 80]}',
    b'{"counts": [4000], "size": [50, 80]}',
    b'"a\\nb"',
]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 0.5, 1e-320, 1e9, 1e308, -1e308),
    *(2**31 - 1, 2**31, 2**50, -(2**50), 2**63, 10**30),
    *("", "\0", "a\nb", "../x", "%", "é" * 200, "x" * 300, "0" * 16, "default"),
    *([], [[]], [None], [1, 2], {}, {"": {}}, {"a": 1}, {"\0": 1}),
]
PIECES = [re.compile(p) for p in (rb"[-\w.]+", rb'"[^"]*"', rb"\[[^][]*\]", rb".*\n", rb"(?s).")]


def mangle_text(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        if found := list(rng.choice(PIECES).finditer(content)):
            start, end = rng.choice(found).span()
            other = rng.choice(found)[0]
            content = content[:start] + rng.choice([rng.choice(ODD)] * 3 + [other]) + content[end:]
    return content


def mangle_bytes(content, rng):
    """Mostly near the ends, where headers and indexes are."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        depth = rng.randrange(min(len(content), rng.choice([100, 400, len(content)])) + 1)
        place = rng.choice([depth, len(content) - depth])
        new = rng.choice([rng.randbytes(1), rng.randbytes(2), b"\xff" * 4, bytes(4), b"\xff" * 8])
        content[place : place + rng.choice([len(new)] * 8 + [0, 50, len(content)])] = new
    return bytes(content)


def mangle_values(value, rng):
    """Lists and dictionaries that stay well-formed, and so get past the first check."""
    value = copy.deepcopy(value)
    for _ in range(rng.choice([1, 1, 2, 4])):
        if places := list(_places(value)):
            (holder, key), (other, other_key) = rng.choice(places), rng.choice(places)
            if rng.random() < 0.1:
                del holder[key]
            else:
                siblings = list(holder.values() if isinstance(holder, dict) else holder)
                odd = rng.choice(ODD_VALUES)
                new = rng.choice([odd, odd, other[other_key], rng.choice(siblings)])
                holder[key] = copy.deepcopy(new)
    return value


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
