import pytest

from bayplan.model.errors import BayplanError
from bayplan.store.urls import Login, parse_url


def test_a_sentinel_url():
    target = parse_url("rediss+sentinel://me:hunter2%40%2C@a,b:1,[::1]:2,a/my%20set/3")
    assert target.hosts == (("a", 26379), ("b", 1), ("::1", 2))  # Nobody gets two votes.
    assert (target.master_name, target.db, bool(target.tls)) == ("my set", 3, True)
    assert target.login == target.sentinel_login == Login("me", "hunter2@,")
    assert "hunter2" not in repr(target)


@pytest.mark.parametrize(
    ("query", "login"),
    [
        ("", Login("me", "filed")),
        ("?sentinel_password=", Login(None, "")),
        ("?sentinel_username=you&sentinel_password=theirs", Login("you", "theirs")),
    ],
)
def test_the_sentinels_share_the_login_unless_given_their_own(query, login):
    target = parse_url(f"redis+sentinel://me@a/set{query}", password="filed")
    assert (target.login, target.sentinel_login) == (Login("me", "filed"), login)


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("redis+sentinel://:hunter2@a,b", "malformed"),
        ("redis+sentinel://:hunter2@a,,b/set", "malformed"),
        ("redis+sentinel://:hunter2@a,[::1/set", "malformed"),
        ("redis+sentinel://me:hunter2/set", "malformed"),
        ("redis+sentinel://me:1,hunter2/x@a/set", "malformed"),
        ("redis://:hunter2@a,b", "malformed"),
        ("redis://:hunter2@a..b", "malformed"),
        ("redis://a/hunter2", "malformed"),
        ("redis://a?password=x&hunter2", "unknown option"),
        ("redis://a?retry_on_timeout=true", "unknown option"),
        ("redis://a?ssl_ca_certs=ca.crt", "unknown option"),
        ("rediss://a?ssl_cert_reqs=none", "unknown option"),
        ("rediss://a?ssl_ca_certs=/absent/hunter2", "cannot read the file .* ssl_ca_certs"),
        (f"rediss://a?ssl_keyfile={__file__}", "without ssl_certfile"),
    ],
)
def test_a_mistake_is_named_without_quoting_the_url(url, complaint):
    with pytest.raises(BayplanError, match=complaint) as raised:
        parse_url(url)
    assert "hunter2" not in str(raised.value)
