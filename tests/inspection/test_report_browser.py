"""The page's flows in Chromium, and those that depend most on the browser in Firefox too."""

import os
import shutil
import subprocess
from pathlib import Path

import firefox
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn.inspection import describe_clusters

# What would end an attribute or the page, if it were not escaped. Fit for a file name.
MARKUP = "\"'><img id=made src=x><h1 id=made>&lt;{{7}}" if os.name == "posix" else "&lt;{{7}}"
ENDS = "</p></iframe></script><!--<script>"
LAPTOP, TABLET = {"width": 1280, "height": 800}, {"width": 768, "height": 900}
PHONE = {"width": 360, "height": 740}
FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]

POINTS, GROUPS = make_blobs([70, 30, 20, 10], n_features=8, random_state=0)
TOPICS = ["lost card", "café fees", "لم تصل بطاقتي بعد", "退款"]

FAULTS = Path(__file__).with_name("page_checks.js").read_text().partition("\n")[2]
in_both_browsers = pytest.mark.parametrize("visit", ["chromium", "firefox"], indirect=True)


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on the PATH.")
    return path


@pytest.fixture(scope="module")
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def firefox_browser(tmp_path_factory):
    path = program("firefox-esr", "firefox")
    with firefox.launch(path, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def visit(request, tmp_path):
    """Open a report or some HTML. An error in the page, or a request from it, fails the test."""
    is_firefox = getattr(request, "param", None) == "firefox"
    browser = request.getfixturevalue("firefox_browser" if is_firefox else "chromium")
    faults, to_close = browser.errors if is_firefox else [], []
    faults.clear()

    def open_page(report, screen=LAPTOP, **options):
        path = tmp_path / "report.html"
        path.write_text(report if isinstance(report, str) else report.to_html(), encoding="utf-8")
        if is_firefox:
            to_close.append(page := firefox.Page(browser))
            page.set_viewport_size(screen)
        else:
            to_close.append(browser.new_context(offline=True, viewport=screen, **options))
            page = to_close[-1].new_page()
            page.set_default_timeout(120_000)
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda r: r.url[:5] in ("file:", "data:") or faults.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for each in to_close:
        each.close()
    assert not faults


@pytest.fixture(scope="module")
def model():
    return DisCoderClusterer(4, random_state=0).fit(POINTS)


@pytest.fixture(scope="module")
def tickets():
    rng = np.random.RandomState(0)
    fillers = ["".join(letters) for letters in rng.choice(list("ghjkmnpq"), (500, 6))]
    texts = [f"{TOPICS[group]}, {' '.join(rng.choice(fillers, 4))}" for group in GROUPS]
    texts[:3] = [
        f"{text} {end}" for text, end in zip(texts, ["topping", "PIN", "can't"], strict=False)
    ]
    index = pd.Index([f"T-{row:03}" for row in range(len(texts))], name="ticket")
    context = pd.DataFrame({"channel": np.where(np.arange(len(texts)) < 7, "Fax", "web")}, index)
    return describe_clusters(GROUPS, pd.Series(texts, index), vectors=POINTS, context=context)


@pytest.fixture(scope="module")
def many():
    """More clusters than fit on a screen or a sheet, and more rows than the map has."""
    rng, groups = np.random.RandomState(0), np.arange(450) % 45
    words = np.array([f"{a}{b}ology" for a in "bcdfghklm" for b in "aeiou"])
    texts = [f"{words[group]} {'stolen' * (row % 11 == 0)}" for row, group in enumerate(groups)]
    points = rng.randn(45, 8)[groups] + 0.1 * rng.randn(len(groups), 8)
    texts = [f"{text} {''.join(rng.choice(list('vwxyz'), 8))}" for text in texts]
    context = pd.DataFrame({"churn": np.where(rng.rand(len(groups)) < groups / 45, "Yes", "No")})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aetlearn.inspection._summary.N_MAP_POINTS", 200)
        return describe_clusters(words[groups], texts, vectors=points, context=context)


@pytest.fixture(scope="module")
def accounts():
    rng = np.random.RandomState(0)
    X = pd.DataFrame(42 + 10 * GROUPS[:, None] + rng.randint(3, size=(130, 75))).add_prefix("q")
    X.insert(0, "customer_id", np.arange(130.0) + 10)
    X["sex"], X["amount"] = np.where(np.arange(130) < 30, "MALE", "FEMALE"), 5.25 + 20 * GROUPS
    X.loc[5, ["customer_id", "amount"]], X.loc[7, "amount"] = np.nan, 1688610.70
    return describe_clusters(GROUPS, X, vectors=POINTS)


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


def texts_of(page, selector):
    return page.evaluate(
        "(s) => [...document.querySelectorAll(s)].map((e) => e.textContent)", selector
    )


def ids_listed(page):
    return texts_of(page, "#list .id bdi:last-child")


def clusters_listed(page):
    return [int(badge) for badge in texts_of(page, "tbody td:first-child .badge")]


def n_dots(page, selector):
    paths = "(s) => [...document.querySelectorAll(s)].map((e) => e.getAttribute('d')).join()"
    return page.evaluate(paths, selector).count("M")


def is_on_screen(page, selector):
    """Whether the middle of its upper edge is, within a few seconds."""
    return page.evaluate(
        """async (selector) => {
          for (let frame = 0; frame < 600; frame++) {
            const element = document.querySelector(selector);
            const box = element?.getBoundingClientRect();
            const found = box && document.elementFromPoint(box.x + box.width / 2, box.y + 3);
            if (element?.contains(found ?? null)) return true;
            await new Promise(requestAnimationFrame);
          }
          return false;
        }""",
        selector,
    )


def in_row(cluster, control):
    return f"tr[data-cluster='{cluster}'] {control}"


def watch_the_clipboard(page):
    page.evaluate(
        "() => addEventListener('copy', () => { window.copied = document.activeElement.value; })"
    )
    return lambda: page.evaluate("() => window.copied")


@pytest.mark.parametrize("make", [texts, table, photos])
def test_the_page_is_readable_and_keeps_text_as_text(visit, make, tmp_path):
    rng, groups = np.random.RandomState(0), np.arange(45) % 3
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(groups)), "D")
    report = describe_clusters(
        [f"{MARKUP}{ENDS}{group}" for group in groups],
        make(groups, tmp_path),
        vectors=rng.randn(3, 64)[groups] + 0.1 * rng.randn(len(groups), 64),
        context=pd.DataFrame({ENDS: days, MARKUP + "!": MARKUP + ENDS}),
        title=MARKUP + ENDS,
    )
    page = visit(report)
    page.fill("#search", "{{7}}")
    page.locator("tbody [type=text]").first.fill(MARKUP + ENDS + "!")
    for screen, theme in (LAPTOP, "light"), (PHONE, "dark"):
        page.set_viewport_size(screen)
        page.emulate_media(color_scheme=theme)
        assert not faults_of(page)
    assert page.title() == page.inner_text("h1") == MARKUP + ENDS
    assert page.inner_text("#count").startswith("45 of 45")
    for part in "article .typical li", "#list li", "#code":
        assert MARKUP[1:] in texts_of(page, part)[0]
    assert (page.locator("#list img").count() > 0) == (make is photos)
    assert (page.locator("#list p:dir(rtl)").count() > 0) == (make is texts)


@pytest.mark.parametrize("make", [texts, table, photos])
def test_the_lists_of_a_classifier_are_readable_and_printed(visit, make, tmp_path):
    groups, names = np.arange(120) % 4, np.array([f"{n}{MARKUP}{ENDS}" for n in "abcd"], object)
    vectors = 8 * np.eye(4)[groups] + np.random.RandomState(0).randn(120, 4)
    y = np.where((np.arange(120) < 32) & (groups < 3), names[groups], None)
    y[0] = names[1]
    classifier = DisCoderClassifier(max_epochs=20, random_state=0).fit(vectors, y)
    page = visit(describe_clusters(classifier, make(groups, tmp_path), vectors=vectors))
    for screen, theme in (LAPTOP, "light"), (PHONE, "dark"):
        page.set_viewport_size(screen)
        page.emulate_media(color_scheme=theme)
        assert not faults_of(page)
    assert texts_of(page, "#doubtful-labels .cluster bdi") == [names[1], names[0]]
    page.emulate_media(media="print")
    expect(page.locator("#doubtful-labels li")).to_be_visible()
    expect(page.locator("#unknown-rows li").last).to_be_visible()


def faults_of(page):
    page.evaluate("() => new Promise(requestAnimationFrame)")  # after which a resize is handled
    return page.evaluate(FAULTS)


@in_both_browsers
def test_many_clusters_are_readable_on_any_screen_and_in_the_dark(visit, many):
    page = visit(many, color_scheme="dark")
    ground = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
    assert max(map(int, ground[4:-1].split(","))) < 40
    for screen, n_labels in (LAPTOP, 40), (TABLET, 15), (PHONE, 12):
        page.set_viewport_size(screen)
        assert not faults_of(page)
        assert len(texts_of(page, ".label.placed")) >= n_labels


def test_every_hit_is_on_the_map_beside_the_list_and_names_its_cluster(visit, many):
    page = visit(many)
    page.fill("#search", "stolen")
    assert page.inner_text("#count") == "41 of 450 texts" and n_dots(page, "#found path") == 41
    assert is_on_screen(page, ".map") and is_on_screen(page, "#list li")
    assert not faults_of(page)
    name = many.rows["name"][int(ids_listed(page)[0])]
    assert texts_of(page, "#list .cluster bdi")[0] == name and "ology" in page.inner_text("#hits")
    page.click("#list .cluster")
    assert name in page.inner_text("article:target h3")


@in_both_browsers
def test_edits_outlast_a_reload_and_back(visit, tickets, tmp_path):
    page = visit(tickets)
    for cluster in 0, 2:
        page.click(in_row(cluster, "[type=checkbox]"))
    page.click("#next-group")
    for cluster in 1, 3:
        page.click(in_row(cluster, "[type=checkbox]"))
    page.fill(in_row(1, "[type=text]"), "Fees")
    code = page.inner_text("#code")
    assert code.endswith('.replace({2: 0, 3: 1}).replace({1: "Fees"})')

    page.click(in_row(2, "[data-members]"))
    assert is_on_screen(page, "#list li") and page.inner_text("#count") == "20 of 20 texts"
    page.click("#list input")
    page.reload()
    assert page.inner_text("#count") == "20 of 20 texts" and page.inner_text("#n-selected") == "1"
    page.go_back()
    assert is_on_screen(page, "h1") and page.inner_text("#count") == "130 of 130 texts"

    (tmp_path / "other.html").write_text("<!DOCTYPE html><meta charset=utf-8>")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert is_on_screen(page, "#edits") and page.inner_text("#code") == code
    assert len(texts_of(page, "#merges li")) == 2 and len(texts_of(page, "tbody :checked")) == 4
    assert "Fees" in texts_of(page, "#cluster-1 h3")[0]
    page.click("#undo")
    page.reload()
    assert not texts_of(page, "#edits:not([hidden]), tbody :checked")


@in_both_browsers
def test_an_edit_by_keyboard_alone_takes_few_keys(visit, many):
    page, keys = visit(many), []
    copied = watch_the_clipboard(page)

    def tab_to(selector):
        while not page.evaluate("(s) => document.activeElement.matches(s)", selector):
            keys.append(page.keyboard.press("Tab"))
            assert len(keys) <= 24

    tab_to("tbody [type=checkbox]")
    for key in "Space", "ArrowDown", "ArrowDown", "Space":
        page.keyboard.press(key)
    tab_to("tbody [type=text]")
    page.keyboard.type("Fees")
    tab_to("#copy")
    page.keyboard.press("Enter")
    assert copied().endswith("{'baology': 'biology'}).replace({'biology': \"Fees\"})")
    assert page.inner_text("#note") == "Copied."

    keys.clear()
    page.keyboard.type("/stolen")
    page.keyboard.press("Enter")
    tab_to("#list input")
    page.keyboard.press("Space")
    tab_to(".map")
    page.keyboard.type("+")
    assert page.inner_text("#n-selected") == "1" and "stolen" in page.inner_text("#tip")
    assert texts_of(page, ".map.zoomed svg[viewBox='250 250 500 500']")


@in_both_browsers
def test_on_paper_it_is_a_whole_document(visit, many):
    page = visit(many, color_scheme="dark")
    page.fill(in_row(0, "[type=text]"), "Fees")
    command = [program("pdftotext"), "-layout", "-", "-"]
    text = subprocess.run(command, input=page.pdf(format="A4"), capture_output=True).stdout.decode()
    overview, _, rest = text.replace("\ufb01", "fi").partition("Map\n")
    sheets = [sheet for sheet in overview.split("\f") if "%" in sheet]
    assert len(sheets) > 1 and all("Confidence" in sheet and "Size" in sheet for sheet in sheets)
    tree = rest.partition("Tree\n")[2].partition("Examples\n")[0]
    for part in overview, tree:
        assert {"Fees", *many.table["name"][1:]} <= set(part.split())
    assert not any(control in text for control in ("Name…", "Search the", "List the", "Undo"))


def test_search_finds_texts_ids_and_context(visit, tickets):
    page = visit(tickets)
    page.get_by_label("List the 10 members").click()
    queries = {
        "CAFE": 30,
        "card lost": 70,
        '"card lost"': 0,
        "\u201clost card\u201d": 70,
        "can\u2019t": 1,
        "退": 10,
        "fax": 7,
        "channel: fax": 7,
        "ticket: fax": 0,
        "t-017": 1,
        "toppi": 1,
        "(*": 0,
        "pin": 1,
    }
    for query, n_found in queries.items():
        page.fill("#search", query)
        assert page.inner_text("#count") == f"{n_found} of 130 texts", query
    page.get_by_text("Add 1 within longer words").click()
    assert ids_listed(page) == ["T-001", "T-000"]

    page.fill("#search", "cafe")
    assert set(ids_listed(page)) == {f"T-{row:03}" for row in np.flatnonzero(GROUPS == 1)}
    assert set(texts_of(page, "#list mark")) == {"café"}
    page.fill("#search", "fax")
    page.click("#hits button")
    assert page.inner_text("#count") == f"{np.sum(GROUPS[:7] == 0)} of 70 texts"
    assert page.input_value("#only") == "0"
    page.click("#clear")
    assert page.inner_text("#count") == "130 of 130 texts" and not page.input_value("#search")


def test_a_table_is_searched_by_whole_values_and_a_row_is_seen_whole(visit, accounts):
    page = visit(accounts)
    page.fill("#search", "42")
    assert ids_listed(page)[0] == "42" and len(ids_listed(page)) > 50
    for query, n_found in {"customer_id 42": 1, "Customer ID=42": 1, "MALE": 30}.items():
        page.fill("#search", query)
        assert page.inner_text("#count") == f"{n_found} of 130 rows", query
    for query in "1688610.70", "1,688,610.7":
        page.fill("#search", query)
        assert ids_listed(page) == ["17"] and texts_of(page, "#list mark") == ["1688610.70"]
    assert texts_of(page, "#list .odd .usual") == [f"usually {5.25 + 20 * GROUPS[7]:.3g}"]
    page.get_by_text("Show all of it").click()
    assert len(texts_of(page, "#list dd")) == 77


def test_a_cluster_lists_all_its_members_in_the_chosen_order(visit, tickets):
    page, own = visit(tickets), tickets.rows[GROUPS == 0]
    page.get_by_label("List the 70 members").click()
    assert ids_listed(page)[0] == own["typicality"].idxmax()
    page.select_option("#order", "as given")
    page.click("#more")
    assert ids_listed(page) == own.index.tolist()
    expect(page.locator("#more")).to_be_hidden()
    assert not page.locator("#sample").count()


def test_sorting_starts_at_the_top_also_by_the_context(visit, many):
    page = visit(many)
    page.locator("tbody tr").last.scroll_into_view_if_needed()
    page.get_by_role("button", name="churn = Yes").click()
    assert is_on_screen(page, "tbody tr")
    shares = (many.rows["churn"] == "Yes").groupby(many.rows["name"]).mean()
    assert texts_of(page, "td.compared") == [f"{s:.0%}" for s in sorted(shares, reverse=True)]
    assert shares.iloc[clusters_listed(page)].is_monotonic_decreasing
    page.set_viewport_size(PHONE)
    page.select_option("#sort-clusters", "tightness")
    assert many.table["tightness"].iloc[clusters_listed(page)].is_monotonic_increasing


def places_of_dots(page, cluster):
    page.locator(".map").scroll_into_view_if_needed()
    return page.locator(f".dots.c{cluster}").evaluate(
        """(path) => [...path.getAttribute("d").matchAll(/M(\\d+) (\\d+)/g)]
          .map(([, x, y]) => new DOMPoint(x, y).matrixTransform(path.getScreenCTM()))
          .map(({x, y}) => [x, y])"""
    )


def test_the_map_and_the_list_share_one_selection(visit, tickets):
    page, rows = visit(tickets), np.flatnonzero(GROUPS == 3)
    copied, places = watch_the_clipboard(page), np.array(places_of_dots(page, 3))
    page.mouse.move(*places.min(0) - 3)
    page.mouse.down()
    page.mouse.move(*places.max(0) + 3)
    page.mouse.up()
    assert sorted(ids_listed(page)) == tickets.rows.index[rows].tolist()
    assert len(texts_of(page, "#list :checked")) == n_dots(page, "#selected") == 10
    page.get_by_label(f"Select ticket T-{rows[0]:03}").uncheck()
    page.click("#copy-ids")
    assert copied().split("\n") == tickets.rows.index[rows[1:]].tolist()
    page.click("#copy-positions")
    assert copied() == str(rows[1:].tolist()) and n_dots(page, "#selected") == 9
    page.click("#select-none")

    x, y = places_of_dots(page, 1)[0]
    page.mouse.click(x, y)
    row = page.inner_text("#tip .id")
    assert TOPICS[1] in page.inner_text("#tip p") and page.inner_text("#n-selected") == "1"
    page.mouse.wheel(0, -100)
    expect(page.locator(".map")).to_contain_class("zoomed")
    page.mouse.move(x, y)
    assert page.inner_text("#tip .id") == row
    page.get_by_label("Show the whole map").click()
    assert page.get_attribute(".map svg", "viewBox") == "0 0 1000 1000"


def test_by_touch(visit, tickets):
    page = visit(tickets, PHONE, is_mobile=True, has_touch=True)
    page.get_by_label("List the 20 members").tap()
    assert is_on_screen(page, "#list li") and is_on_screen(page, ".map")
    page.touchscreen.tap(*places_of_dots(page, 2)[0])
    expect(page.locator("#tip")).to_contain_text(TOPICS[2])
    page.get_by_label("Zoom in").tap()
    assert page.get_attribute(".map svg", "viewBox") == "250 250 500 500"


@pytest.mark.parametrize("kind", ["clusterer", "pipeline", "strings"])
def test_the_python_of_the_page_applies_the_edits_once(visit, model, kind):
    model = model.rename({1: "Old"})
    given = {
        "clusterer": model,
        "pipeline": make_pipeline(FunctionTransformer(), model),
        "strings": np.array(["a'", "b\\Old", 'c"', "dé"])[model.labels_],
    }[kind]
    report, name = describe_clusters(given, POINTS), 'Fees "\\n" {é} 退款 😀'
    page = visit(report)
    for cluster in 1, 2:
        page.check(in_row(cluster, "[type=checkbox]"))
    page.fill(in_row(2, "[type=text]"), name)
    assert f"as “{name}”" in page.inner_text("#merges")
    assert "Old” is dropped" in page.inner_text("#merges")

    names = {"model": given, "report": report}
    for _ in range(2):
        exec(page.inner_text("#code"), names)
    after = describe_clusters(names.get("labels", names["model"]), POINTS)
    assert len(after.table) == 3
    assert (after.rows["name"] == name).tolist() == np.isin(model.labels_, [1, 2]).tolist()


def test_without_scripts_it_reads_and_shows_no_dead_control(visit, model):
    report = describe_clusters(model.rename({1: "Fees"}), POINTS)
    page = visit(report, java_script_enabled=False)
    assert not page.locator("input:visible, button:visible, select:visible").count()
    sections = [section.get_attribute("id") for section in page.locator("section:visible").all()]
    assert sections == ["overview", "rows", "tree", "examples", "least-typical"]
    assert page.locator(".label:visible").count() == 4
    shown = page.inner_text("tr[data-cluster='1']").split()
    assert "Fees" in shown and str(report.table["size"][1]) in shown


def test_in_a_notebook_it_works_and_stays_in_its_frame(visit, tickets):
    host = visit(f"<!DOCTYPE html><meta charset=utf-8><body>{tickets._repr_html_()}")
    frame = host.frame_locator("iframe")
    frame.locator("tbody a").first.click()
    expect(frame.locator("article:target")).to_have_id("cluster-0")
    frame.locator("#search").fill("fees")
    expect(frame.locator("#count")).to_have_text("30 of 130 texts")
    frame.locator("tbody [type=text]").first.fill("Cards")
    expect(frame.locator("#note")).to_contain_text("the browser cannot keep it")
    assert host.evaluate("getComputedStyle(document.body).margin") == "8px"


def test_a_page_that_holds_a_sample_says_so(visit, monkeypatch):
    monkeypatch.setattr("aetlearn.inspection._images.Images.max_listed", 100)
    monkeypatch.setattr("aetlearn.inspection._summary.N_MAP_POINTS", 50)
    rng, labels = np.random.RandomState(0), np.repeat([0, 1], [200, 10])
    report = describe_clusters(labels, rng.randint(256, size=(210, 8, 8, 3), dtype=np.uint8))
    page = visit(report)
    assert "100 of the 210 images" in page.inner_text("#sample")
    assert page.inner_text("#count") == "100 of 100 images, a sample of 210"
    page.get_by_label("List the 10 members").click()
    assert set(ids_listed(page)) == set(map(str, range(200, 210)))
