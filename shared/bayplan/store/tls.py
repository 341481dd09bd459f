"""A blocking TLS connection that also works without a login."""

import redis


class BlockingTls(redis.SSLConnection):
    def on_connect_check_health(self, check_health: bool = True) -> None:
        """Until a first reply is read, the pool takes the server's session tickets for a stray one."""
        super().on_connect_check_health(check_health)
        if not self.password:  # A login has had its reply, and its user may not be allowed to ping.
            self.send_command("PING")  # type: ignore[no-untyped-call]
            self.read_response()
