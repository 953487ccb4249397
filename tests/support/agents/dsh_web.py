"""`dsh web`: its server through the calls that its page makes, and that page in a headless Chromium."""

import json
import re
import shutil
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from deepseek_harness_runtime import resolve_bundled_launch_args

from tests.support.agents.agent import unavailable, until

_LINES, _FIGURE = "[data-shake=line]", "[data-shake=figure]"
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class Server:
    def __init__(self, agent):
        self._output = agent.folder / "web.out"
        command = [*resolve_bundled_launch_args(), "web", "--no-open", "--host", "127.0.0.1", "--port", "0"]
        env = agent.env | {"NODE_OPTIONS": f'--require "{Path(__file__).with_name("dsh_web_page.cjs")}"'}
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                command, env=env, cwd=agent.work, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            login = until(lambda: re.search(r"(http://127\.0\.0\.1:\d+)/\S*\s", self.printed()), 120)
            self.login, self.url = login[0].strip(), login[1]
            self._client = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
            )
            self._client.open(self.login).close()
            agent.id = agent.id or self._new_session(agent.work)
            self.rpc("commands/list", agentId=agent.id)  # Listing them loads the session.
        except BaseException:
            self.stop()
            raise

    def _new_session(self, folder):
        workspace = self.rpc("workspace/create", request={"path": str(folder)})["workspace"]
        return self.rpc("session/create", request={"workspaceId": workspace["workspaceId"]})["sessionId"]

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def printed(self):
        return self._output.read_text()

    def rpc(self, method, **arguments):
        body = {
            "type": "client-request",
            "rpcId": str(uuid4()),
            "method": method,
            "payload": {"args": arguments},
        }
        request = urllib.request.Request(
            f"{self.url}/api/{method}", json.dumps(body).encode(), {"content-type": "application/json"}
        )
        with self._client.open(request, timeout=120) as response:
            result = json.load(response)["result"]
        assert result["ok"], result
        return result.get("value")


@contextmanager
def opened(agent, server):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[_LOOPBACK_ONLY], env={"HOME": agent.env["HOME"]}
        )
        try:
            page = browser.new_page(viewport={"width": 1100, "height": 700}, locale="en-US")
            page.set_default_timeout(90_000)
            yield Page(agent, page, server)
        finally:
            browser.close()


class Page:
    def __init__(self, agent, page, server):
        self._agent, self.page = agent, page
        current = json.dumps(json.dumps({"sessionId": agent.id}))
        page.add_init_script(f"localStorage.setItem('dsh.sessions.current', {current})")
        notice = page.get_by_role("button", name="Continue")
        page.add_locator_handler(notice, lambda: notice.click())
        page.goto(server.login)
        self._composer = page.locator("[data-composer-input][contenteditable=true]")
        self._composer.click()

    def turn(self, prompt, *replies):
        agent = self._agent
        first = len(agent.model.requests)
        agent.model.script = [agent._acted(reply) for reply in replies]
        self.enter(prompt)
        until(lambda: len(agent.model.requests) >= first + max(1, len(replies)))
        self.page.get_by_role("button", name="Stop generating").wait_for(state="detached")
        return agent.model.requests[first:]

    def shake(self, words=""):
        """The receipt, and the seconds from Enter until it shows."""
        shown = self.page.locator(_LINES).count()
        started = self.enter(f"/shake {words}")
        text = self.page.locator(_LINES).nth(shown).locator("span").last
        self.page.wait_for_function("text => text.textContent !== '…'", arg=text.element_handle())
        return text.inner_text(), time.perf_counter() - started

    def enter(self, text):
        """Type a line, and return when Enter was pressed."""
        self._composer.click()
        self.page.keyboard.type(text)
        started = time.perf_counter()
        self.page.keyboard.press("Enter")
        return started

    def lines(self):
        """Those of shake's that can be seen."""
        return self.page.locator(f"{_LINES}:visible span:last-child").all_inner_texts()

    def is_cut_off(self):
        """Whether the last of them is wider than its room, or than the window."""
        test = "row => row.scrollWidth > row.clientWidth || row.getBoundingClientRect().right > innerWidth"
        return self.page.locator(f"{_LINES} span").last.evaluate(test)

    def figure(self):
        return self.page.locator(_FIGURE).inner_text()
