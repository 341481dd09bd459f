from inspect import isfunction, signature

from bayplan.model.changes import TABLES
from bayplan.store import keys
from tests.support.manual import row_names


def test_the_redis_page_has_a_row_for_every_key_and_no_other():
    """A key that a function makes is listed with its parameters in capitals."""
    used = {*map(keys.table, TABLES), *map(keys.leader, ("ingester", "binder"))}
    for name, value in vars(keys).items():
        if name.isupper() and value is not keys.VERSION:
            used.add(value)
        elif isfunction(value) and value not in (keys.table, keys.leader):
            used.add(value(*map(str.upper, signature(value).parameters)))
    assert {f"bayplan:{name}" for name in row_names("redis")} == used
