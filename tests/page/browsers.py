"""Chromium, Firefox and WebKit as a system installs them. Playwright can drive only the first."""

import os
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.remote.client_config import ClientConfig
from selenium.webdriver.remote.remote_connection import RemoteConnection

from tests.support.server import TcpServer, free_port, program


def chromium(stack):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in ("headless", "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return _started(stack, [program("chromedriver")], options)


def firefox(stack):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("-headless")
    return _started(stack, [program("geckodriver")], options)


def webkit(stack):
    command = [
        program("xvfb-run"),
        "-a",
        "-s",
        "-screen 0 1600x1200x24",
        program("WebKitWebDriver"),
    ]
    found = sorted(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"))
    if not found:
        assert not os.environ.get("CI"), "WebKit's MiniBrowser must be installed"
        pytest.skip("WebKit's MiniBrowser isn't installed")
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(found[-1])
    options.add_argument("--automation")
    return _started(stack, command, options)


def _started(stack, command, options):
    port = free_port()
    stack.enter_context(TcpServer([*command, f"--port={port}"], port))
    connection = RemoteConnection(client_config=ClientConfig(f"http://127.0.0.1:{port}"))
    driver = stack.enter_context(webdriver.Remote(connection, options=options))
    driver.set_window_size(1400, 1100)
    return driver


STARTERS = {"chromium": chromium, "firefox": firefox, "webkit": webkit}
