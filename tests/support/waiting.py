"""Waits for things that another process does. The limit only tells "soon" from "never"."""

import time

import psutil


def eventually(condition, limit_s=20):
    deadline = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def pid_in(file):
    return int(eventually(lambda: file.exists() and file.read_text().strip()))
