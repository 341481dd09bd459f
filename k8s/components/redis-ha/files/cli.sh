# redis-cli as the user that only reads, for probes and for people.
export REDISCLI_AUTH="$READER_PASSWORD"
exec redis-cli -e -h 127.0.0.1 --user reader \
  --tls --cacert /etc/redis-tls/ca.crt --cert /etc/redis-tls/tls.crt --key /etc/redis-tls/tls.key "$@"
