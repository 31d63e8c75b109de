"""The dashboard on a real loopback port, served by a thread of this process."""

import threading
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx2

from reflexion.dashboard.app import Dashboard
from tests.support.waiting import eventually


class Site:
    def __init__(self, url):
        parts = urlsplit(url)
        self.port, [self.token] = parts.port, parse_qs(parts.query)["token"]
        self.origin = f"http://{parts.netloc}"

    def url(self, path="/"):
        return f"{self.origin}{path}?token={self.token}"

    def request(self, method, path, *, token=True, headers=(), **options):
        given = {"Authorization": f"Bearer {self.token}"} if token else {}
        headers = given | dict(headers)
        with httpx2.Client(trust_env=False, verify=False, timeout=30) as client:
            return client.request(method, self.origin + path, headers=headers, **options)

    def read(self, name, **arguments):
        return _answer(self.request("GET", f"/api/{name}", params=arguments))

    def change(self, name, **arguments):
        return _answer(self.request("POST", f"/api/{name}", json=arguments))

    def mined(self):
        """The Patterns tab, once it is no longer stale."""
        return eventually(lambda: not (tab := self.read("patterns"))["stale"] and tab, 60)


def _answer(response):
    assert response.status_code == 200, response.text
    return response.json()


@contextmanager
def serving(workspace, **options):
    dashboard = Dashboard(workspace, **options)
    thread = threading.Thread(target=dashboard.run)
    thread.start()
    try:
        yield Site(dashboard.url)
    finally:
        dashboard.stop()
        thread.join()
