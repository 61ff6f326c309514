#!/bin/sh
# Prepares this folder for Compose, once `keygen` has filled ./keys. It moves each server's files to
# the folder that its role mounts, writes .env, and closes both to other users. It replaces nothing,
# so it is safe to run again.
set -eu
cd "$(dirname "$0")"
umask 077

die() {
  echo "error: $*" >&2
  exit 1
}

random_word() {
  od -An -N32 -tx1 /dev/urandom | tr -d ' \n'
}

# token.key and ca.key stay in ./keys itself, which nothing mounts.
moved="internal/internal.crt internal/internal.key gateway/gateway.crt gateway/gateway.key
  gateway/token.pub console/admin.secret console/map.secret"

for place in $moved internal/ca.crt; do
  file=keys/${place#*/}
  if [ ! -e "$file" ] && [ ! -e "keys/$place" ] && [ "$place" != console/map.secret ]; then
    die "$PWD/$file is missing: make it with \`keygen\`, as docs/compose.md says"
  fi
done
for place in $moved; do
  file=keys/${place#*/}
  if [ -e "$file" ] && [ -e "keys/$place" ]; then
    die "$PWD/$file would replace keys/$place, which is in use: remove the one that you do not want"
  fi
done

[ -n "$(find keys/. -prune -user "$(id -u)")" ] || die "run this as the user who owns $PWD/keys"

chmod 700 keys
mkdir -p keys/internal keys/gateway keys/console
for place in $moved; do
  file=keys/${place#*/}
  [ ! -e "$file" ] || mv "$file" "keys/$place"
done
# Copy ca.crt rather than move it, because `bots` and `keygen --authority` look for it beside
# token.key and ca.key.
[ -e keys/internal/ca.crt ] || cp keys/ca.crt keys/internal/
[ -e keys/console/map.secret ] || random_word >keys/console/map.secret

touch .env
chmod 600 .env
# Each addition starts with a newline, in case the file's last line has none.
grep -q 'KEYS_OWNER *=' .env || printf '\nKEYS_OWNER=%s:%s\n' "$(id -u)" "$(id -g)" >>.env
grep -q 'REDIS_PASSWORD *=' .env || printf '\nREDIS_PASSWORD=%s\n' "$(random_word)" >>.env
