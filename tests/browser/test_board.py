"""The board in real JupyterLab, on a real cluster."""

import re

import pytest
from playwright.sync_api import expect

from schedlab import WORKERS
from schedlab.api import paths
from schedlab.rules.layout import HOSTNAME
from tests.browser.jupyter import Lab, barriers, laptop_page, screenshot, write_notebook
from tests.commands import kubectl, schedlab
from tests.explain import devices

pytestmark = pytest.mark.browser

SPRAY = "spray=mortein:NoSchedule"
ON_NODE01 = {HOSTNAME: "node01"}


class Board:
    """The board, found by the roles and names that a screen reader would use."""

    def __init__(self, page):
        self.root = page.locator(".slb-board")
        self.link = self.root.locator(".slb-link")
        self.outcome = self.root.locator(".slb-outcome")
        self.go = self.root.locator(".slb-go")
        self.explanation = self.root.get_by_role("region", name="Explanation")
        self.events = self.root.get_by_role("region", name="Events")
        self.command = self.root.get_by_label("Command", exact=True)

    def card(self, name):
        return self.root.get_by_role("group", name=name, exact=True)

    def pod(self, name, status):
        return self.root.get_by_role("button", name=f"{name} {status}")

    def field(self, name):
        form = self.root.locator(".slb-form")
        return form.get_by_label(name, exact=True).filter(visible=True)

    def verb(self, name):
        return self.root.locator(".slb-verbs").get_by_role("button", name=name, exact=True)

    def choose(self, verb):
        self.verb(verb).click()
        expect(self.go).to_have_text(verb)

    def submit(self, outcome):
        self.go.click()
        expect(self.outcome).to_contain_text(outcome)


@pytest.fixture(scope="module")
def lab(browser, server):
    """One page for all these tests: JupyterLab takes longer to load than they take to run."""
    opening = "import schedlab\n\ncluster = schedlab.connect()\nschedlab.board(cluster)"
    write_notebook(server.folder / "board.ipynb", opening, "")
    with laptop_page(browser) as page:
        lab = Lab(page, server)
        lab.open("board.ipynb")
        yield lab


@pytest.fixture
def board(lab, cluster):
    lab.run_cell(0)
    board = Board(lab.page)
    expect(board.link).to_have_text("Live")
    yield board
    assert lab.requests
    assert lab.foreign_requests() == []


def tab_to(page, target, key="Tab"):
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press(key)
    pytest.fail(f"{key} does not reach {target}")


def test_mosquito_and_bee_by_clicking(board, lab):
    board.field("node02").check()
    board.root.get_by_role("button", name="Choose node03").click()
    expect(board.field("node03")).to_be_checked()
    board.field("Taint").fill("spray=mortein")
    board.submit("node/node03 tainted")
    for node in WORKERS:
        expect(board.card(node)).to_contain_text(SPRAY)

    board.choose("Create")
    board.field("Name").fill("mosquito")
    board.submit("pod/mosquito created")
    board.field("Name").fill("bee")
    board.field("Tolerates").fill(SPRAY)
    board.submit("pod/bee created")
    expect(board.pod("bee", "Running")).to_be_visible()
    expect(board.events).to_contain_text("mosquito FailedScheduling")

    board.card("Pending").get_by_role("button", name="mosquito").click()
    expect(board.explanation).to_contain_text("mosquito is Pending")
    expect(board.explanation).to_contain_text(f"have the taint {SPRAY}")
    for theme in ("Dark", "Light"):
        lab.set_theme(theme)
        screenshot(board.root, f"board-{theme.lower()}")
        assert barriers(lab.page, ".slb-board") == []

    board.root.get_by_role("button", name=f"Remove the taint {SPRAY} from node02").click()
    expect(board.card("node02")).to_contain_text("mosquito Running")
    expect(board.explanation).to_contain_text("mosquito is Running on node02")
    expect(board.command).to_have_text(f"kubectl taint nodes node02 {SPRAY}-")


def test_the_other_controls(board, cluster):
    board.choose("Label")
    board.submit("node/node01 labeled")
    board.choose("Create")
    board.field("Kind").select_option("Deployment")
    board.field("Node selector").fill("disk=ssd")
    board.submit("web created")
    web = board.card("node01").get_by_role("button", name=re.compile("web.* Running"))
    expect(web).to_have_count(3)

    board.choose("Scale")
    board.field("Replicas").fill("20")
    board.submit("web scaled")
    expect(web).to_have_count(20)
    expect(board.card("node01")).to_contain_text("web × 20")

    board.choose("Drain")
    board.submit("DaemonSet-managed pods (tick ignore-daemonsets to")
    board.field("ignore-daemonsets").check()
    board.submit("node/node01 drained")
    expect(board.card("Pending")).to_contain_text("web × 20")
    board.choose("Uncordon")
    board.submit("node/node01 uncordoned")
    expect(web).to_have_count(20)

    board.choose("Delete")
    board.field("Name").fill("deployment/web")
    board.submit("web deleted")
    expect(web).to_have_count(0)

    cluster.taint("node01", SPRAY)
    expect(board.card("node01")).to_contain_text(SPRAY)
    board.choose("Untaint")
    board.submit("node/node01 untainted")
    board.choose("Cordon")
    board.submit("node/node01 cordoned")
    board.choose("Reset")
    board.submit("as new")
    expect(board.card("node01")).not_to_contain_text(re.compile("disk|cordoned"))


def test_a_blocked_drain_leaves_the_board_working(board, lab, cluster):
    # So that no machine is slow enough for the drain to give up.
    lab.run_cell(1, "schedlab.ui.board.node_steps.DRAIN_SECONDS = 3600")
    cluster.run("web", replicas=1, node_selector=ON_NODE01)
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    cluster.apply(kind | {"metadata": {"name": "web"}, "spec": budget})
    cluster.wait()
    board.choose("Drain")
    board.field("ignore-daemonsets").check()
    expect(board.command).to_contain_text("--ignore-daemonsets --timeout=3600s")
    board.go.click()
    expect(board.card("node01")).to_contain_text("cordoned")
    # The drain can succeed only if this step runs while it waits.
    board.choose("Scale")
    board.field("Replicas").fill("0")
    board.go.click()
    expect(board.outcome).to_contain_text("node/node01 drained")


def test_it_follows_kubectl_and_counts_down_to_an_eviction(board, cluster):
    toleration = {"key": "repair", "effect": "NoExecute", "tolerationSeconds": 3000}
    cluster.run("moth", tolerations=[toleration], node_selector=ON_NODE01)
    expect(board.pod("moth", "Running")).to_be_visible()
    kubectl(cluster, "taint", "nodes", "node01", "repair:NoExecute")
    expect(board.events).to_contain_text("node01 Tainted repair:NoExecute")
    clock = board.card("node01").get_by_text(re.compile(r"evicted in (2[89]\d\d|3000) s"))
    expect(clock).not_to_have_text(clock.inner_text())
    kubectl(cluster, "taint", "nodes", "node01", "repair-")
    expect(clock).to_have_count(0)


def test_it_follows_devices_and_requests(board, lab, cluster):
    card = board.card("node01")
    gpu = {"name": "gpu-0", "attributes": {"model": {"string": "A100"}}}
    cluster.apply(devices.resource_slice("node01", [gpu, "gpu-1"]))
    expect(card).to_contain_text("gpu-0 free")
    expect(card).not_to_contain_text("CPU")
    card.locator("summary", has_text="gpu-0").press("Enter")
    cluster.apply(devices.device_class())
    cluster.apply(devices.resource_claim("team"))
    main = {"name": "main", "image": "trainer", "resources": {"requests": {"cpu": "1"}}}
    spec = {"resourceClaims": [devices.by_name("team")], "containers": [main]}
    for name in ("ant", "bee"):
        cluster.run(name, spec=spec)
    expect(card).to_contain_text("gpu-0 held by ant, bee")
    expect(card).to_contain_text("CPU 2.1 of 4 requested")
    expect(card.get_by_text("model: A100")).to_be_visible()
    assert barriers(lab.page, ".slb-map") == []
    screenshot(board.root, "board-devices")

    card.get_by_text(devices.CARDS).click()
    for name in ("ant", "bee"):
        cluster.delete(f"pod/{name}")
    expect(card).to_contain_text("gpu-0 free")
    expect(card.get_by_text("gpu-0")).to_be_hidden()


def test_copied_code_runs_in_a_cell(board, lab):
    def run_copy(button):
        copy = board.root.get_by_role("button", name=re.compile(f"{button}$"))
        copy.click()
        lab.run_cell(1, lab.page.evaluate("navigator.clipboard.readText()"))

    expect(board.root).to_contain_text("Clicks are not replayed at grading")
    run_copy("Copy for a cell")
    expect(board.card("node01")).to_contain_text("team=blue:NoSchedule")
    board.choose("Cordon")
    expect(board.command).to_have_text("kubectl cordon node01")
    run_copy("Copy")
    expect(board.card("node01")).to_contain_text("cordoned")
    board.choose("Create")
    expect(board.command).to_contain_text("kind: Pod")
    run_copy("Copy for a cell")
    expect(board.pod("web", "Running")).to_be_visible()


def test_keyboard_alone(board, lab, cluster):
    page, keys = lab.page, lab.page.keyboard
    cluster.run("ant", node_selector={"disk": "ssd"})
    cluster.run("bee", node_selector={"disk": "ssd"})
    ant, bee = board.pod("ant", "Pending"), board.pod("bee", "Pending")
    expect(bee).to_be_visible()
    lab.cells.first.focus()
    tab_to(page, ant)
    keys.type("dd")  # JupyterLab's keys for deleting the cell.
    keys.press("ArrowRight")
    expect(bee).to_be_focused()
    keys.press("Enter")
    expect(board.explanation).to_contain_text("bee is Pending")
    expect(board.explanation.get_by_role("group", name="Why: bee")).to_be_focused()
    keys.press("Escape")
    expect(board.explanation).to_have_count(0)
    expect(bee).to_be_focused()

    tab_to(page, board.verb("Label"))
    keys.press("Enter")
    expect(board.verb("Label")).to_have_attribute("aria-pressed", "true")
    expect(board.go).to_have_text("Label")
    tab_to(page, board.field("node02"))
    keys.press("Space")
    tab_to(page, board.field("Labels"))
    keys.type("disk=hdd")
    keys.press("Enter")
    expect(board.card("node02")).to_contain_text("disk=hdd")

    tab_to(page, bee, "Shift+Tab")
    cluster.label("node03", "disk=ssd")
    expect(board.card("node03").get_by_role("button", name="bee Running")).to_be_focused()
    expect(lab.cells).to_have_count(2)


def test_markup_in_messages_and_fields_stays_text(board, cluster):
    markup = '"><img/src=x>'
    about = {"kind": "Pod", "name": markup, "namespace": "default"}
    event = {"metadata": {"name": "odd"}, "involvedObject": about}
    cluster.connection.api.post(
        paths.within(paths.EVENTS, "default"), event | {"reason": markup, "message": markup}
    )
    expect(board.events).to_contain_text(f"{markup} {markup} {markup}")

    cluster.run("odd", spec={"schedulerName": markup})
    board.pod("odd", "Pending").click()
    expect(board.explanation).to_contain_text(markup)

    board.field("Taint").fill(markup)
    board.submit('"><img/src')
    expect(board.command).to_contain_text(f"'{markup}:NoSchedule'")
    expect(board.root.locator("img")).to_have_count(0)


def test_it_survives_a_reload_and_a_rerun_and_ends_as_a_picture(board, lab, cluster):
    page = lab.page
    picture = page.get_by_text("Run this cell for the live board")
    expect(picture).to_be_hidden()
    lab.save()
    address = page.url
    page.goto("about:blank")
    cluster.taint("node02", SPRAY)
    page.goto(address)
    expect(board.card("node02")).to_contain_text(SPRAY)
    board.submit("node/node01 tainted")

    lab.run_cell(0)
    expect(board.link).to_have_text("Live")
    expect(picture).to_be_hidden()

    lab.save()
    lab.shut_down_kernels()
    lab.reload()
    error = page.get_by_text("Error displaying widget")
    expect(error).to_be_attached()
    expect(error).to_be_hidden()
    expect(picture).to_be_visible()
    expect(page.locator(".slb-picture")).to_contain_text(SPRAY)


def test_it_recovers_when_the_cluster_is_replaced(board, cluster):
    cluster.run("bee")
    board.pod("bee", "Running").click()
    expect(board.explanation).to_contain_text("bee is Running")
    schedlab("down")
    expect(board.link).to_contain_text("Not connected")
    assert "is ready" in schedlab("up").stdout, "The board started a cluster by itself."
    expect(board.link).to_have_text("Live")
    expect(board.pod("bee", "Running")).to_have_count(0)
    board.submit("node/node01 tainted")
    expect(board.card("node01")).to_contain_text("team=blue:NoSchedule")


def test_it_follows_a_resize_and_shows_thirty_nodes_with_the_tray(lab, board, cluster):
    lab.hide_sidebar()
    schedlab("up", "--workers", 30)
    expect(board.card("node30")).to_be_visible()
    board.choose("Taint")
    board.field("Nodes").fill("node01-node20")
    board.field("Nodes").press("Enter")
    expect(board.command).to_contain_text("node20")
    board.submit("node01–node20 tainted")
    cluster.run("web", replicas=24)
    cluster.run("mosquito", node_selector=ON_NODE01)
    board.pod("mosquito", "Pending").click()
    expect(board.explanation).to_contain_text("node23–node30")
    board.card("controlplane").scroll_into_view_if_needed()
    for part in (
        board.card("controlplane"),
        board.card("node30"),
        board.pod("mosquito", "Pending"),
    ):
        expect(part).to_be_in_viewport()
    screenshot(board.root, "board-30-nodes")
    output = lab.run_cell(1, 'cluster.run("bee"); cluster.wait(); cluster.explain("bee")')
    expect(output).to_contain_text("chosen")
    screenshot(output, "scores-30-nodes")
