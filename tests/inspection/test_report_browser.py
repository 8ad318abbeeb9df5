"""The page's flows in Chromium, on a laptop and on a phone."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters

# What would end an attribute or the page, if it were not escaped. Fit for a file name.
MARKUP = "\"'><img id=made src=x><h1 id=made>&lt;{{7}}" if os.name == "posix" else "&lt;{{7}}"
ENDS = "</p></iframe></script><!--<script>"
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]

POINTS, GROUPS = make_blobs([70, 30, 20, 10], n_features=8, random_state=0)
TOPICS = ["lost card", "café fees", "لم تصل بطاقتي بعد", "退款"]

MEASURE = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const visible = (element) => element.getClientRects().length > 0;
  function overlap(one, other) {
    const [a, b] = [one.getBoundingClientRect(), other.getBoundingClientRect()];
    return Math.min(a.right, b.right) - Math.max(a.left, b.left) > 4
      && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  }
  const right = (element) => element.getBoundingClientRect().right;
  const fontSize = (element) => parseFloat(getComputedStyle(element).fontSize);
  const pins = all(".pin").filter(visible), root = document.documentElement;
  return {
    overflow: root.scrollWidth - root.clientWidth,
    cutOff: all("td, article p, .panel li").filter((e) => right(e) > right(e.closest(".panel"))),
    tinyText: all("td, p, small, bdi").filter((e) => fontSize(e) < 11),
    overlappingPins: pins.filter((a) => pins.some((b) => a !== b && overlap(a, b))),
    brokenImages: all("img").filter((e) => !e.naturalWidth),
    foreign: all("#made, link, [src]:not([src^='data:']), a:not([href^='#'])"),
    deadLinks: all("a").filter((e) => !document.getElementById(e.hash.slice(1))),
  };
}"""


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if (path := next(found, None)) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report or some HTML. An error in the page, or a request from it, fails the test."""
    faults = []

    def open_page(report, screen=LAPTOP, **options):
        path = tmp_path / "report.html"
        path.write_text(report if isinstance(report, str) else report.to_html(), encoding="utf-8")
        page = browser.new_context(offline=True, **screen, **options).new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="module")
def model():
    return DisCoderClusterer(4, random_state=0).fit(POINTS)


@pytest.fixture(scope="module")
def tickets():
    rng = np.random.RandomState(0)
    fillers = ["".join(letters) for letters in rng.choice(list("ghjkmnpq"), (500, 6))]
    texts = [f"{TOPICS[group]}, {' '.join(rng.choice(fillers, 4))}" for group in GROUPS]
    index = pd.Index([f"T-{row:03}" for row in range(len(texts))], name="ticket")
    context = pd.DataFrame({"channel": np.where(np.arange(len(texts)) < 7, "Fax", "web")}, index)
    return describe_clusters(GROUPS, pd.Series(texts, index), vectors=POINTS, context=context)


def texts(groups, folder):
    return [
        f"{TOPICS[2]} {MARKUP}{ENDS} topic{group} {'w' * (150 + row % 9)}"
        for row, group in enumerate(groups)
    ]


def table(groups, folder):
    columns = {MARKUP: groups * 1e5, "w" * 200: [f"{group}{MARKUP}{ENDS}" for group in groups % 3]}
    return pd.DataFrame(columns, index=[f"{MARKUP}{row}" for row in range(len(groups))])


def photos(groups, folder):
    paths = [folder / f"{MARKUP}{row}.png" for row in range(len(groups))]
    for path, group in zip(paths, groups, strict=True):
        Image.new("RGB", (40, 30), (80 * group % 256, group % 256, 90)).save(path)
    return paths


def ids_listed(page):
    return page.locator("#list small > bdi").all_inner_texts()


def clusters_listed(page):
    return [int(badge) for badge in page.locator("tbody td:first-child a").all_inner_texts()]


@pytest.mark.parametrize(
    "make, n_clusters", [(texts, 3), (table, 3), (photos, 3), (texts, 120), (photos, 40)]
)
def test_the_page_is_readable_and_keeps_text_as_text(visit, make, n_clusters, tmp_path):
    rng, groups = np.random.RandomState(0), np.arange(max(90, 3 * n_clusters)) % n_clusters
    points = rng.randn(n_clusters, 64)[groups] + 0.1 * rng.randn(len(groups), 64)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(groups)), "D")
    report = describe_clusters(
        [f"{MARKUP}{ENDS}{group}" for group in groups],
        make(groups, tmp_path),
        vectors=points,
        context=pd.DataFrame({ENDS: days, MARKUP: MARKUP + ENDS}),
        title=MARKUP + ENDS,
    )
    for screen in LAPTOP, PHONE:
        page = visit(report, screen)
        page.fill("#search", "{{7}}")
        page.locator("tbody [type=text]").first.fill(MARKUP + ENDS + "!")
        assert not {name: found for name, found in page.evaluate(MEASURE).items() if found}
        assert page.title() == page.inner_text("h1") == MARKUP + ENDS
        expect(page.locator("#count")).to_contain_text(f"{len(groups)} of {len(groups)}")
        for part in "article .typical li", "#list li", "#code":
            assert MARKUP[1:] in page.locator(part).first.inner_text()
        assert page.locator("tbody tr:visible").count() == n_clusters
        assert page.locator(".pin:visible").count() >= min(n_clusters, 12)
        assert (page.locator("#list img").count() > 0) == (make is photos)
        assert (page.locator("#list p:dir(rtl)").count() > 0) == (make is texts)


def test_search_finds_texts_ids_and_context(visit, tickets):
    page = visit(tickets)
    queries = {
        "CAFE": 30,
        "card lost": 70,
        '"card lost"': 0,
        "退": 10,
        "fax": 7,
        "t-017": 1,
        "(*": 0,
    }
    for query, n_found in queries.items():
        page.fill("#search", query)
        expect(page.locator("#count")).to_have_text(f"{n_found} of 130 texts")
    page.fill("#search", "fees")
    assert set(ids_listed(page)) == {f"ticket T-{row:03}" for row in np.flatnonzero(GROUPS == 1)}
    assert set(page.locator("#list mark").all_inner_texts()) == {"fees"}
    assert page.get_attribute("#found path", "d").count("M") == 30


def test_a_cluster_lists_all_its_members_in_the_chosen_order(visit, tickets):
    page, own = visit(tickets), tickets.rows[GROUPS == 0]
    page.get_by_label("List the 70 members").click()
    expect(page.locator("#list")).to_be_in_viewport()
    assert ids_listed(page)[0] == f"ticket {own['typicality'].idxmax()}"
    page.select_option("#order", "as given")
    page.click("#more")
    assert ids_listed(page) == [f"ticket {label}" for label in own.index]
    expect(page.locator("#more")).to_be_hidden()
    assert not page.locator("#sample").count()


def test_sorting(visit, tickets):
    page = visit(tickets)
    assert clusters_listed(page) == [0, 1, 2, 3]
    page.get_by_role("button", name="Size").click()
    assert clusters_listed(page) == [3, 2, 1, 0]
    page = visit(tickets, PHONE)
    page.select_option("#sort-clusters", "tightness")
    assert clusters_listed(page) == tickets.table.sort_values("tightness").index.tolist()


def place_of_a_dot(page, cluster):
    """On the screen, and not under a label."""
    page.locator(".map").scroll_into_view_if_needed()
    return page.locator(f".dots.c{cluster}").evaluate(
        """(path) => [...path.getAttribute("d").matchAll(/M(\\d+) (\\d+)/g)]
          .map(([, x, y]) => new DOMPoint(x, y).matrixTransform(path.getScreenCTM()))
          .map(({x, y}) => [x, y])
          .find(([x, y]) => document.elementFromPoint(x, y)?.closest(".map svg, .pin"))"""
    )


def test_the_map_shows_the_row_under_the_pointer_and_zooms(visit, tickets):
    page = visit(tickets)
    x, y = place_of_a_dot(page, 1)
    page.mouse.move(x, y)
    expect(page.locator("#tip p")).to_contain_text(TOPICS[1])
    row = page.inner_text("#tip small > bdi")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    expect(page.locator(".map")).to_contain_class("zoomed")
    page.mouse.move(x, y)
    assert page.inner_text("#tip small > bdi") == row
    page.get_by_label("Show the whole map").click()
    assert page.get_attribute(".map svg", "viewBox") == "0 0 1000 1000"


def test_by_keyboard_alone(visit, tickets):
    page = visit(tickets)

    def tab_to(selector):
        for _ in range(100):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"The Tab key does not reach {selector}.")

    page.keyboard.type("/lost\n")
    expect(page.locator("#count")).to_have_text("70 of 130 texts")
    for selector, keys in [
        ("[type=checkbox]", " "),
        ("[type=text]", "A"),
        ("[type=checkbox]", " "),
    ]:
        tab_to(selector)
        page.keyboard.type(keys)
    expect(page.locator("#code")).to_contain_text('.replace({1: 0}).replace({0: "A"})')
    tab_to(".map")
    page.keyboard.press("+")
    page.keyboard.press("ArrowLeft")
    assert page.get_attribute(".map svg", "viewBox") == "225 250 500 500"
    expect(page.locator("#tip")).to_contain_text("ticket T-")
    tab_to("#copy")
    page.keyboard.press("Enter")
    expect(page.locator("#note")).to_have_text("Copied.")


def test_on_a_phone(visit, tickets):
    page = visit(tickets, PHONE)
    page.get_by_label("List the 20 members").tap()
    expect(page.locator("#list li").first).to_be_in_viewport()
    page.get_by_label("Zoom in").tap()
    page.locator(".map").tap(position={"x": 20, "y": 60})
    assert page.get_attribute(".map svg", "viewBox") == "250 250 500 500"


@pytest.mark.parametrize("kind", ["clusterer", "pipeline", "integers", "strings"])
def test_the_python_of_the_page_applies_the_edits(visit, model, kind):
    given = {
        "clusterer": model,
        "pipeline": make_pipeline(FunctionTransformer(), model),
        "integers": 10 * model.labels_,
        "strings": np.array(["a'", 'b"', "c\\", "dé"])[model.labels_],
    }[kind]
    report, name = describe_clusters(given, POINTS), 'Fees "\\n" {é} 退款 😀'
    page = visit(report)
    for group in (0, 2), (1, 3):
        for cluster in group:
            page.check(f"tr[data-cluster='{cluster}'] [type=checkbox]")
        page.click("#next-group")
    page.fill("tr[data-cluster='3'] [type=text]", name)
    expect(page.locator("#cluster-3 h3")).to_contain_text(name)

    names = {"model": given, "report": report}
    exec(page.inner_text("#code"), names)
    after = describe_clusters(names.get("labels", names["model"]), POINTS)
    assert len(after.table) == 2
    assert (after.rows["name"] == name).tolist() == (model.labels_ % 2 == 1).tolist()
    page.click("#undo")
    expect(page.locator("#edits")).to_be_hidden()
    expect(page.locator("#cluster-3 h3")).not_to_contain_text(name)


def test_without_scripts_it_reads_and_shows_no_dead_control(visit, model):
    report = describe_clusters(model.rename({1: "Fees"}), POINTS)
    page = visit(report, java_script_enabled=False)
    assert not page.locator("input:visible, button:visible, select:visible").count()
    sections = [section.get_attribute("id") for section in page.locator("section:visible").all()]
    assert sections == ["overview", "map", "tree", "examples", "least-typical"]
    shown = page.inner_text("tr[data-cluster='1']").split()
    assert "Fees" in shown and str(report.table["size"][1]) in shown


def test_in_a_notebook_it_works_and_stays_in_its_frame(visit, tickets):
    host = visit(f"<!DOCTYPE html><meta charset=utf-8><body>{tickets._repr_html_()}")
    frame = host.frame_locator("iframe")
    frame.locator("tbody a.badge").first.click()
    expect(frame.locator("article:target")).to_have_id("cluster-0")
    frame.locator("#search").fill("fees")
    expect(frame.locator("#count")).to_have_text("30 of 130 texts")
    assert host.evaluate("getComputedStyle(document.body).margin") == "8px"


def test_a_page_that_holds_a_sample_says_so(visit):
    rng, labels = np.random.RandomState(0), np.repeat([0, 1], [3200, 10])
    report = describe_clusters(labels, rng.randint(256, size=(3210, 8, 8, 3), dtype=np.uint8))
    page = visit(report)
    expect(page.locator("#sample")).to_contain_text("3,000 of the 3,210 images")
    expect(page.locator("#count")).to_have_text("3,000 of 3,000 images, a sample of 3,210")
    page.get_by_label("List the 10 members").click()
    assert set(ids_listed(page)) == {f"row {row}" for row in range(3200, 3210)}
