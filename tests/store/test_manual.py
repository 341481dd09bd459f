from bayplan.model.changes import TABLES
from bayplan.store import keys
from tests.support.manual import row_names


def test_the_redis_page_has_a_row_for_every_key_and_no_other():
    named = [value for name, value in vars(keys).items() if name.isupper() and name != "VERSION"]
    used = {*named, *map(keys.table, TABLES), *map(keys.leader, ("ingester", "binder"))}
    assert {f"bayplan:{name}" for name in row_names("redis")} == used
