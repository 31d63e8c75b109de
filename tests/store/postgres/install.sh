#!/bin/sh
# Install PostgreSQL and pgvector from conda-forge into DIR; the server is then DIR/bin/postgres.
# Usage: install.sh DIR
set -eu
dir=${1:?usage: install.sh DIR}

if ! command -v micromamba >/dev/null; then
    echo "install.sh: micromamba is needed to install PostgreSQL. Put it on the PATH." >&2
    exit 1
fi
# Without a slash in front, micromamba can take the folder for the name of an environment.
case $dir in /*) ;; *) dir=$PWD/$dir ;; esac
micromamba create --yes --quiet --prefix "$dir" --channel conda-forge "postgresql>=16" "pgvector>=0.8"
echo "$("$dir/bin/postgres" --version) is in $dir"
