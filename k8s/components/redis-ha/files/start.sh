# Usage: start.sh server|sentinel [ARGUMENT...]. Fills in that role's config and users, and runs it.
set -eu
role=$1
shift
: "${BAYPLAN_PASSWORD:?} ${READER_PASSWORD:?} ${PEER_PASSWORD:?}"

digest() { printf %s "$2" | "$1" | cut -d ' ' -f 1; }

cd /data
umask 077
sed -e "s/BAYPLAN_HASH/$(digest sha256sum "$BAYPLAN_PASSWORD")/" \
  -e "s/READER_HASH/$(digest sha256sum "$READER_PASSWORD")/" \
  -e "s/PEER_HASH/$(digest sha256sum "$PEER_PASSWORD")/" "/etc/redis/$role.acl" > "$role.acl"
sed -e "s/@HOST@/$HOST/" -e "s/@ID@/$(digest sha1sum "$HOST")/" -e "s/@PEER_PASSWORD@/$PEER_PASSWORD/" \
  /etc/redis/common.conf "/etc/redis/$role.conf" > "$role.conf"
exec redis-server "$role.conf" --aclfile "$role.acl" "$@"
