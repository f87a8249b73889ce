"""Headless Chromium, driven as a user would drive it, which can reach only two ports of the test's."""
import shutil
from pathlib import Path
from urllib.parse import urlencode

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support import wait_until


class Browser:
    def __init__(self, spate):
        routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
        assert not routes, "run this by `make test-browser`, which gives it a network of its own"
        self.dashboard, self.other_site, dead_end = (f"127.0.0.1:{spate.reserve_port()}" for _ in range(3))
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in ("headless=new", "remote-debugging-pipe", "disable-gpu", "disable-dev-shm-usage",
                     "disable-background-networking", "disable-component-update", "disable-extensions",
                     f"user-data-dir={spate.folder}/chromium",
                     # No name resolves, and every other address goes to a port on which nobody listens.
                     "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"proxy-server={dead_end}",
                     f"proxy-bypass-list=<-loopback>;{self.dashboard};{self.other_site}",
                     "no-sandbox"):  # it is root in its namespace, and refuses to start otherwise
            options.add_argument(f"--{flag}")
        no_buses = dict.fromkeys(("DBUS_SYSTEM_BUS_ADDRESS", "DBUS_SESSION_BUS_ADDRESS"), "disabled:")
        service = Service(shutil.which("chromedriver"), env={**spate.environment, **no_buses})
        self.driver = webdriver.Chrome(service=service, options=options)

    def new_tab(self):
        old_tabs = self.driver.window_handles
        self.driver.switch_to.new_window("tab")
        new_tab = self.driver.current_window_handle
        for tab in old_tabs:
            self.driver.switch_to.window(tab)
            self.driver.close()
        self.driver.switch_to.window(new_tab)
        self.console()
        self.resize(1440, 900)

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def console(self):
        """The errors since the last call."""
        return self.driver.get_log("browser")

    def open(self, cluster, key=None, **selection):
        """Goes to the address that `spate dashboard` prints, and waits for a topology to show."""
        self.driver.get(f"{cluster.json('dashboard', key=key)['url']}&{urlencode(selection)}")
        self.wait_for("#subject", selection.get("topology", ""))

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)",
                        selector)

    def wait_for(self, selector, text=""):
        """Returns the first such element whose text contains `text`."""
        script = """return [...document.querySelectorAll(arguments[0])]
                        .find(each => each.textContent.includes(arguments[1]))"""
        return self.wait_until(lambda: self.run(script, selector, text), f"{selector} with '{text}'")

    def wait_until(self, condition, what):
        try:
            return wait_until(condition, what)
        except AssertionError as failure:
            raise AssertionError(f"{failure} in:\n{self.run('return document.body.innerText')}") from None

    def click(self, selector, text=""):
        def attempt():
            element = self.wait_for(selector, text)
            try:
                self.run("arguments[0].scrollIntoView({block: 'center'})", element)
                element.click()
            except StaleElementReferenceException:
                return False
            return True
        wait_until(attempt, f"a click on {selector}")

    def press(self, *keys):
        """Types at whatever has the focus."""
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def fill(self, selector, text):
        field = self.wait_for(selector)
        field.send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL, text)

    def focused(self, member="textContent"):
        return self.run("return document.activeElement[arguments[0]]", member)

    def fact(self, name):
        """The figure with this label in the side panel."""
        return self.driver.find_element(By.XPATH, f"//aside//dt[.='{name}']/following-sibling::dd").text

    def boxes(self, selector):
        return self.run("""return [...document.querySelectorAll(arguments[0])]
                               .map(each => each.getBoundingClientRect().toJSON())""", selector)

    def request_times(self, part):
        """When the page has asked for addresses that contain `part`, by its own clock."""
        requests = self.run("return performance.getEntriesByType('resource').map(each => each.toJSON())")
        return [request["startTime"] for request in requests if part in request["name"]]

    def wait_for_refresh(self):
        shown = self.texts(".readout b")
        self.wait_until(lambda: self.texts(".readout b") != shown, "a newer frame")
