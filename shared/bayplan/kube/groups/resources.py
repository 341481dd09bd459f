"""A group's `minResources`."""

from bayplan.kube.custom import MAX_RESOURCES
from bayplan.kube.wishes import WishError
from bayplan.model.quantity import MAX_AMOUNT, parse_milli, to_units

type Amounts = dict[str, str | int | float]


def min_resources(amounts: Amounts | None) -> dict[str, int]:
    """Volcano's controllers state a quota's usage, which has one resource under up to three names.

    A limit counts only where no request is stated, as it then does for the pods.
    """
    milli: dict[str, int] = {}
    for prefix in ("limits.", "requests.", ""):
        for key, amount in (amounts or {}).items():
            if _prefix(key) == prefix and key != "pods" and not key.startswith("count/"):
                milli[key.removeprefix(prefix)] = parse_milli(str(amount))
    if len(milli) > MAX_RESOURCES:
        raise WishError(f"minResources names more than {MAX_RESOURCES} resources")
    return to_units(milli, MAX_AMOUNT + 1)


def _prefix(key: str) -> str:
    return next((prefix for prefix in ("limits.", "requests.") if key.startswith(prefix)), "")
