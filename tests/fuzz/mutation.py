"""Small changes to an input: to the values of a JSON document, or else to its bytes."""

import json

NUMBERS = [0, -1, 1, 2, 2**31 - 1, -(2**31), 2**53, 2**63 - 1, -(2**63), 10**30, 0.5, 1e308]
TEXTS = [
    "",
    " ",
    "0",
    "-1",
    "1e999",
    "8Ei",
    "9" * 30,
    "0" * 5000,
    "a" * 300,
    "../x",
    "a/b/c",
    "é\0\n",
    "²",
    "%s{}",
]
TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "1969-12-31T23:59:59", "1h", "99999999999h"]
OTHERS = ["null", "true", "[]", "{}", "[[]]", "[null]", '[""]', "[{}]", '{"": ""}', '{"a": {}}']
PIECES = [
    *(each.encode() for each in TEXTS),
    b"\r\n",
    b"\xff",
    b"[" * 3000,
    b"&a ",
    b"*a ",
    b"? ",
    b"!!int ",
    b"<<: ",
]


def mutated(rng, data):
    if rng.random() < 0.8 and (document := _document(data)):
        for _ in range(rng.choice([1, 1, 2, 4])):
            _mutate_value(rng, document)
        return json.dumps(document).encode()
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randint(0, len(data))
        end = start + rng.choice([0, 0, 1, 1, 8, len(data)])
        data = (
            data[:start]
            + rng.choice([rng.choice(PIECES), rng.randbytes(1), data[start:end] * 2])
            + data[end:]
        )
    return data


def _document(data):
    try:
        document = json.loads(data)
        json.dumps(document, indent=0)  # Unlike the parser, it gives up well before our own walk would.
    except ValueError, RecursionError:
        return None
    return document if isinstance(document, dict | list) else None


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value))):
            yield value, key
            yield from _places(value[key])


def _mutate_value(rng, document):
    if not (places := list(_places(document))):
        return
    (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
    value, roll = parent[key], rng.random()
    if roll < 0.1:
        del parent[key]
    elif roll < 0.2:
        parent[key] = json.loads(json.dumps(other[other_key]))
    elif roll < 0.35 or isinstance(value, dict):
        parent[key] = rng.choice([json.loads(rng.choice(OTHERS)), rng.choice(NUMBERS + TEXTS)])
    elif isinstance(value, str):
        changed = mutated(rng, value.encode(errors="replace")).decode(errors="replace")
        parent[key] = rng.choice([changed, rng.choice(TEXTS + TIMES)])
    else:
        parent[key] = json.loads(json.dumps(value * 2)) if isinstance(value, list) else rng.choice(NUMBERS)
