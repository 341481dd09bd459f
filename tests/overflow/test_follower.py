import asyncio

import pytest
from redis import Redis

from bayplan.jobs.overflow.follower import Follower, UnusableError


def problem(url, password_file=None):
    with pytest.raises(UnusableError) as error:
        asyncio.run(Follower(url, password_file).check())
    return str(error.value)


def test_a_peer_is_ruled_out_without_naming_its_redis_or_writing_to_it(redis_server, scratch):
    url, password = redis_server.url, scratch / "password"
    secret, socket = url.removeprefix("unix://:").split("@")
    assert problem(f"unix://{scratch}/absent") == "Its Redis cannot be used: ConnectionError."
    assert "hush" not in problem("redis://:hush/@host")
    assert problem(url, str(password)) == "Its redisPasswordFile cannot be read."
    assert problem(url) == "Its Bayplan is not scheduling: no binder is active."
    with Redis.from_url(url) as redis:
        assert not redis.keys()
        redis.hset("bayplan:meta", "origin", "0/other")
    assert problem(f"unix://{socket}") == "Its Redis cannot be used: AuthenticationError."
    password.write_text(f"{secret}\n")
    assert problem(f"unix://{socket}", str(password)) == "Its Bayplan is of a release with other Redis keys."
