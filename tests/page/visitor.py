"""What a person does on the page, in any browser."""

import io
import os
import subprocess

import pandas as pd
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.server import wait_until

# Each browser saves downloads in its own way, so they are caught on their way out.
WATCH = """
window.faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push(event.violatedDirective));
const createObjectURL = URL.createObjectURL;
URL.createObjectURL = (blob) => {
  blob.text().then((text) => (window.saved = text));
  return createObjectURL(blob);
};
HTMLAnchorElement.prototype.click = () => {};
"""
DROP = """
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([new Uint8Array(arguments[1])], arguments[0]));
const event = new Event("drop", { bubbles: true, cancelable: true });
document.body.dispatchEvent(Object.assign(event, { dataTransfer }));
"""


class Visitor:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def open(self, url, query=""):
        self.url = url
        self.driver.get(f"{url}/{query}")
        wait_until(lambda: self.run("return Boolean(document.ondrop)"), "the page", 20)
        self.run(WATCH)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        found = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.run("arguments[0].scrollIntoView({ block: 'center', inline: 'center' })", found)
        return found

    def texts(self, selector):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        )
        return self.run(script, selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def sees(self, selector):
        return self.run("return document.querySelector(arguments[0]).checkVisibility()", selector)

    def wait(self):
        wait_until(lambda: not self.sees("#working"), "the page to finish")

    def drop(self, name, content):
        """The file is also put in the folder, for curl."""
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        content = content.encode() if isinstance(content, str) else content
        (self.folder / name).write_bytes(content)
        self.run(DROP, name, list(content))
        self.wait()

    def try_example(self):
        self.find("#example").click()
        wait_until(lambda: self.text("#chosen") == "wine.json", "the example")
        self.wait()

    def press(self, text, within="body"):
        buttons = self.find(within).find_elements(By.CSS_SELECTOR, "button, summary")
        (found,) = (each for each in buttons if each.get_property("textContent") == text)
        self.run("arguments[0].scrollIntoView({ block: 'center' })", found)
        found.click()
        self.wait()

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)
        self.wait()

    def enter(self, selector, text):
        self.find(selector).send_keys(text, Keys.ENTER)
        self.wait()

    def point_at(self, selector):
        """By its place, since WebKit's driver won't move to a shape that lies under another."""
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))
        actions = ActionChains(self.driver)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        actions.perform()

    def plotted(self, kind, path):
        return self.run(f"return document.querySelector('#plot-{kind} .js-plotly-plot').{path}")

    def download(self, selector):
        self.run("window.saved = null")
        self.find(selector).click()
        return wait_until(lambda: self.run("return window.saved"), "the download", 30)

    def scores(self):
        return pd.read_csv(io.StringIO(self.download("#scores")))

    def run_curl(self, **env):
        """The folder that the line made."""
        before = set(self.folder.iterdir())
        command = ["sh", "-c", self.text("#curl")]
        subprocess.run(command, cwd=self.folder, env=os.environ | env, check=True)
        (made,) = set(self.folder.iterdir()) - before
        return made
