"""Real git repositories."""

import subprocess


def git(folder, *args):
    settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"]
    options = [word for each in settings for word in ("-c", each)]
    done = subprocess.run(["git", *options, *args], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode().strip()


def repository(folder, origin=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder
