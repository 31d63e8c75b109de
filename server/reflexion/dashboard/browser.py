"""Opens a URL in a graphical browser, if there is one."""

import os
import sys
import threading
import webbrowser
from pathlib import Path

TEXT_MODE = {"browsh", "elinks", "links", "links2", "lynx", "w3m", "www-browser"}
"""These would take over the terminal, and cannot run the page."""


def open_in_browser(url: str) -> None:
    # Without a display, even `xdg-open` falls back on a text-mode browser.
    hints = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform not in ("darwin", "win32") and not any(map(os.environ.get, hints)):
        return
    try:
        browser = webbrowser.get()
    except webbrowser.Error:
        return
    if Path(browser.name.partition(" ")[0]).name not in TEXT_MODE:
        # Opening waits for some browsers to exit.
        threading.Thread(target=browser.open, args=[url], daemon=True).start()
