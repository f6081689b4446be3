"""The Firefox that the set-up installs, kept from contacting anything but loopback."""

import os
import socket
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PREFIX = Path(sys.prefix)
# Under a driver, Firefox itself turns off telemetry, updates, safe browsing, push and its captive-portal and
# connectivity checks. These turn off the rest, and the last group leaves no way out for what a later release adds.
PREFERENCES = {
    "media.gmp-manager.updateEnabled": False,
    "browser.safebrowsing.update.enabled": False,
    "app.normandy.enabled": False,
    "network.trr.mode": 5,
    "network.dns.disabled": True,
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
}
# Scroll bars that take none of the page's width, and a mouse, which a browser with no screen would lack.
LOOKS = {"ui.useOverlayScrollbars": 1, "ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6}
TOUCH = {"dom.w3c_touch_events.enabled": 1}
VARIABLES = {
    "LD_LIBRARY_PATH": str(PREFIX / "lib"),  # Mozilla's build looks only where the system keeps GTK
    "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",  # without it, a release ignores the driver's dummy server for remote settings
    "MOZ_CRASHREPORTER_DISABLE": "1",
    "DBUS_SESSION_BUS_ADDRESS": "disabled:",
    "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
}
# Firefox tells the driver nothing of what a page's own policy blocks.
REPORT_BLOCKED = "() => addEventListener('securitypolicyviolation', (event) => console.error(event.blockedURI))"


class Browser:
    """`complaints` holds the errors that its pages logged, and the requests that they made."""

    def __init__(self, driver, downloads):
        self.driver, self.complaints, self._opened, self._downloads = driver, [], set(), downloads
        driver.script.add_preload_script(REPORT_BLOCKED)
        driver.script.add_console_message_handler(lambda entry: entry.level == "error" and self._complain(entry.text))
        driver.script.add_javascript_error_handler(lambda entry: self._complain(entry.text))
        driver.network.add_event_handler("before_request_sent", self._note_request)

    def _complain(self, text):
        self.complaints.append(text)

    def _note_request(self, event):
        url = event["request"]["url"]
        if url not in self._opened and not url.startswith(("data:", "blob:")):
            self._complain(url)

    def download(self, button):
        """The text of the file that a click saves."""
        button.click()
        # Firefox first makes an empty file, and renames its draft to that when it is done.
        saved = WebDriverWait(self.driver, 60, 0.05).until(
            lambda _: (
                not any(self._downloads.glob("*.part"))
                and [file for file in self._downloads.iterdir() if file.suffix != ".part" and file.stat().st_size]
            )
        )[0]
        text = saved.read_text(encoding="utf-8-sig")
        saved.unlink()
        return text

    def open(self, path, width=1280, height=900):
        self._opened.add(address := Path(path).absolute().as_uri())
        self.driver.switch_to.new_window("tab")
        page = Page(self.driver)
        self.driver.browsing_context.set_viewport(page.tab, viewport={"width": width, "height": height})
        self.driver.get(address)
        page.wait_for_figures()
        return page


class Page:
    """A report in a tab of its own."""

    def __init__(self, driver):
        self._driver, self.tab = driver, driver.current_window_handle

    @property
    def driver(self):
        if self._driver.current_window_handle != self.tab:
            self._driver.switch_to.window(self.tab)
        return self._driver

    def call(self, function, *arguments):
        """The result of a JavaScript function, once it has settled."""
        return self.driver.execute_script(f"return ({function})(...arguments)", *arguments)

    def wait_for_figures(self):
        # The driver's scripts do not see the page's `let`, so one of the page's own hands it over.
        self.call("() => document.head.appendChild(document.createElement('script')).append('window.drawn = drawing')")
        self.call("() => window.drawn.then(() => {})")

    def all(self, selector, section=None):
        """The elements that match, on the page or in the section with that heading."""
        scope = self.driver
        if section:
            scope = scope.find_element(By.XPATH, f"//section[.//h2='{section}']")
        return scope.find_elements(By.CSS_SELECTOR, selector)

    def button(self, text, section):
        return self.all("button", section)[self.texts("button", section).index(text)]

    def texts(self, selector, section=None):
        return self.call("(found) => found.map((element) => element.textContent)", self.all(selector, section))


@contextmanager
def firefox():
    options = FirefoxOptions()
    options.binary_location, options.enable_bidi = str(PREFIX / "bin" / "FirefoxApp" / "firefox"), True
    options.add_argument("-headless")
    with TemporaryDirectory() as home, socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))  # held and never listened on, so the proxy refuses everything
        ports = dict.fromkeys(("network.proxy.http_port", "network.proxy.ssl_port"), dead_end.getsockname()[1])
        (downloads := Path(home, "downloads")).mkdir()
        saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
        for name, value in (PREFERENCES | LOOKS | TOUCH | ports | saving).items():
            options.set_preference(name, value)
        # Given the driver's path, Selenium never starts its manager, which downloads browsers and sends statistics.
        own = {"HOME": home, "TMPDIR": home, "PATH": os.defpath}
        service = FirefoxService(str(PREFIX / "bin" / "geckodriver"), env=own | VARIABLES)
        with Firefox(options, service) as driver:
            driver.set_script_timeout(300)
            yield Browser(driver, downloads)
