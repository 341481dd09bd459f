"""How often the gang search misses a placement that brute force finds, on small and tight cases."""

import argparse
import random
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from tests.support.gangs import grouped
from tests.support.manifests import HOST, node, pod, repel
from tests.support.world import World


class Machine(NamedTuple):
    cpu: int
    memory: int
    disk: str


class Member(NamedTuple):
    cpu: int
    memory: int
    disk: str  # The label value that it selects, if any.
    loner: bool  # No two such members share a node.


class Outcome(NamedTuple):
    cases: int
    possible: int
    missed: int


def random_case(rng: random.Random) -> tuple[list[Machine], list[Member]]:
    """Members are drawn until they ask for most of the cluster, so that the packing matters."""
    machines = [
        Machine(rng.randint(6, 16), rng.randint(6, 16), rng.choice("ab")) for _ in range(rng.randint(2, 6))
    ]
    kinds = [
        Member(rng.randint(1, 7), rng.randint(1, 7), rng.choice(["", "", "", "a", "b"]), rng.random() < 0.15)
        for _ in range(rng.randint(2, 6))
    ]
    share, members = rng.uniform(0.65, 1), list[Member]()
    while len(members) < 12:
        more = [*members, rng.choice(kinds)]
        if any(sum(each[i] for each in more) > share * sum(each[i] for each in machines) for i in (0, 1)):
            break
        members = more
    return machines, members


def is_possible(machines: list[Machine], members: list[Member]) -> bool:
    """Try every assignment, sharing no code with Bayplan."""

    @cache
    def fits(rest: tuple[Member, ...], room: tuple[tuple[int, int, str, bool], ...]) -> bool:
        if not rest:
            return True
        member = rest[0]
        for index, (cpu, memory, disk, has_loner) in enumerate(room):
            is_clash = member.disk not in ("", disk) or (member.loner and has_loner)
            if member.cpu <= cpu and member.memory <= memory and not is_clash:
                left = (cpu - member.cpu, memory - member.memory, disk, has_loner or member.loner)
                if fits(rest[1:], tuple(sorted((*room[:index], left, *room[index + 1 :])))):
                    return True
        return False

    return fits(tuple(sorted(members, reverse=True)), tuple((*machine, False) for machine in machines))


def is_found(machines: list[Machine], members: list[Member]) -> bool:
    nodes = [
        node(f"n{i}", cpu=m.cpu, memory=f"{m.memory}Gi", labels={"disk": m.disk})
        for i, m in enumerate(machines)
    ]
    pods = [
        pod(
            f"m{index}",
            each.cpu,
            f"{each.memory}Gi",
            nodeSelector={"disk": each.disk} if each.disk else {},
            **({"labels": {"kind": "loner"}, "affinity": repel(HOST, kind="loner")} if each.loner else {}),
        )
        for index, each in enumerate(members)
    ]
    return bool(World(*nodes, *grouped("g", len(pods), pods)).settle().placed)


def compare(seeds: Iterable[int]) -> Outcome:
    cases = possible = missed = 0
    for seed in seeds:
        machines, members = random_case(random.Random(seed))
        if members:
            truth, found = is_possible(machines, members), is_found(machines, members)
            assert truth or not found, f"seed {seed}: an impossible gang was placed"
            cases, possible, missed = cases + 1, possible + truth, missed + (truth and not found)
    return Outcome(cases, possible, missed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gang_search", description=__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first case")
    options = parser.parse_args()
    cases, possible, missed = compare(range(options.seed, options.seed + options.cases))
    print(f"{cases:,} cases, {possible:,} possible, {missed:,} missed ({missed / max(possible, 1):.2%})")


if __name__ == "__main__":
    main()
