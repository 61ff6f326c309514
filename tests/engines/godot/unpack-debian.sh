#!/bin/sh
# Usage: unpack-debian.sh DIR
#
# Makes DIR/godot on a Debian machine. Only Debian's unstable suite has Godot 4, so this unpacks that package with
# all its libraries, the C library too. It needs no root, and changes nothing outside DIR.
set -eu

mkdir -p "$1"
cd "$1"
mkdir -p apt/lists/partial apt/archives/partial apt/empty files
touch apt/status

# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$keyring] ${mirror:-https://deb.debian.org/debian} unstable main" >apt/sources.list

# With an empty status, apt takes nothing to be installed, and so fetches every dependency.
private_apt() {
    apt-get --quiet --yes \
        --option "Dir::Cache=$PWD/apt" \
        --option "Dir::Etc::SourceList=$PWD/apt/sources.list" \
        --option "Dir::Etc::SourceParts=$PWD/apt/empty" \
        --option "Dir::State::Lists=$PWD/apt/lists" \
        --option "Dir::State::status=$PWD/apt/status" \
        "$@" >&2
}
private_apt update
private_apt install --download-only --no-install-recommends godot
for package in apt/archives/*.deb; do
    dpkg-deb --extract "$package" files
done
rm -r apt

cat >godot <<'END'
#!/bin/sh
usr=$(dirname "$(readlink -f "$0")")/files/usr
for loader in "$usr"/lib/*/ld-linux*.so.*; do
    exec "$loader" --library-path "${loader%/*}:${loader%/*}/pulseaudio" "$usr/bin/godot" "$@"
done
END
chmod +x godot
