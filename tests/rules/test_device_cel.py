import pytest

from bayplan.model.devices import Device
from bayplan.rules.device_cel import SelectorError, compile_selector
from tests.rules.table import rows

DRIVER = "gpu.example.com"
HAS, MEMORY = f'device.attributes["{DRIVER}"]', f'device.capacity["{DRIVER}"].memory'


def gpu(model="A100"):
    attributes = {"model": model, "numa": 1, "fast": True, "firmware": {"version": "1.10.0-rc.10"}}
    return Device("d", {f"{DRIVER}/{k}": v for k, v in attributes.items()}, {f"{DRIVER}/memory": "16Gi"})


CASES = {
    "the driver": (f'device.driver == "{DRIVER}"', True),
    "typed attributes": (f'{HAS}.model == "A100" && {HAS}.numa > 0 && {HAS}.fast', True),
    "an unknown domain is empty": ('has(device.attributes["other.example"].model)', False),
    "an optional attribute": (f"{HAS}.?cores.orValue(0) == 0", True),
    "string functions": (f'{HAS}.model.lowerAscii().matches("^a1")', True),
    "a binding": (f"cel.bind(gpu, {HAS}, !gpu.fast)", False),
    "quantities are equal by value": (f'{MEMORY} == quantity("16384Mi")', True),
    "and ordered by value": (f'{MEMORY}.isLessThan(quantity("17G"))', False),
    "adding a quantity": (f'{MEMORY}.add(quantity("1Gi")) == quantity("17Gi")', True),
    "adding an integer": (f"{MEMORY}.add(1).asInteger() == {2**34 + 1}", True),
    "subtracting a quantity": (f'{MEMORY}.sub(quantity("1m")).isInteger()', False),
    "subtracting an integer": (f"{MEMORY}.sub(1).compareTo({MEMORY}) == -1", True),
    "sign is a function": (f"sign({MEMORY}) == 1", True),
    "versions are ordered by number": (f'{HAS}.firmware.isGreaterThan(semver("1.9.0"))', True),
    "so are their marks": (f'{HAS}.firmware.isGreaterThan(semver("1.10.0-rc.2"))', True),
    "a candidate precedes its release": (f'{HAS}.firmware.isLessThan(semver("1.10.0"))', True),
    "build notes do not matter": ('semver("1.0.0+a") == semver("1.0.0+b")', True),
    "a loop in a loop": ('device.attributes.exists(d, device.attributes[d].exists(k, k == "numa"))', True),
    "a long list": (f"{[f'GPU-{n:036}' for n in range(200)]}.exists(id, {HAS}.model == id)", False),
    "a pattern": (f'{HAS}.model.matches("^GPU-[0-9a-f]{{8}}(-[0-9a-f]{{4}})+-[0-9a-f]{{12}}$")', False),
    "a version's parts": (f"{HAS}.firmware.minor() == 10", True),
}
FAILURES = {
    "a missing attribute": f"{HAS}.cores > 1",
    "a result that is no truth": f"{HAS}.numa",
    "a bad quantity": f'{MEMORY} == quantity("1K")',
    "an unknown function": "frobnicate(device)",
    "bytes that pose as a huge quantity": 'dyn(b"q1e999999999").isInteger()',
}


@rows(("expression", "matches"), CASES)
def test_verdict(expression, matches):
    assert compile_selector(expression).matches(DRIVER, gpu()) is matches


@rows("expression", FAILURES)
def test_failure(expression):
    with pytest.raises(SelectorError):
        compile_selector(expression).matches(DRIVER, gpu())


READERS = {
    "by field": f'{HAS}.model == "T4"',
    "by index": f'{HAS}["model"] == "T4"',
    "through a binding": f'cel.bind(gpu, {HAS}, gpu.model == "T4")',
}


@rows("expression", READERS)
def test_remembered_verdicts_tell_devices_apart(expression):
    selector = compile_selector(expression)
    assert [selector.matches(DRIVER, gpu(model)) for model in ("A100", "T4")] == [False, True]


def doubled(seed):
    bindings = "".join(f"cel.bind(v{n + 1}, v{n} + v{n}, " for n in range(24))
    return f"cel.bind(v0, {seed}, {bindings}size(v24) > 0{')' * 25}"


COSTLY = {
    "a large range": "size(lists.range(1000000)) > 0",
    "a computed range": f"size(lists.range({HAS}.numa * 999999)) > 0",
    "ranges in a loop": "lists.range(900).all(a, size(lists.range(900)) > 0)",
    "a doubled string": doubled('"ab"'),
    "a doubled list": doubled("[1]"),
    "replacements": '"a"' + '.replace("a", "aaaaaaaaaa")' * 9 + ' == ""',
    "a huge automaton": r'device.driver.matches("\\pL{400}")',
}


@rows("expression", COSTLY)
def test_a_costly_selector_is_refused_before_it_runs(expression):
    with pytest.raises(SelectorError, match="over the limit"):
        compile_selector(expression)
