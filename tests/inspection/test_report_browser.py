"""The report in Chromium. A host page holds it in frames, measures it, and prints the result."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters

# What would end an attribute, the frame or the page, if it were not escaped. Fit for a file name.
MARKUP = "\"'><img id=made src=x><h1 id=made>&lt;{{7}}"
ARABIC = "لم تصل بطاقتي بعد"
LAPTOP, PHONE = 1280, 360

MEASURE = """
const visible = (element) => element.getClientRects().length > 0;
function overlap(one, other) {
  const [a, b] = [one.getBoundingClientRect(), other.getBoundingClientRect()];
  return Math.min(a.right, b.right) - Math.max(a.left, b.left) > 4
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
}
async function measure(frame) {
  const page = frame.contentDocument, root = page.documentElement;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const style = (element) => frame.contentWindow.getComputedStyle(element);
  const pins = all(".pin").filter(visible);
  const result = {
    overflow: root.scrollWidth - root.clientWidth,
    cutOff: all("td, article p, article li").filter(
      (e) => e.getBoundingClientRect().right > e.closest(".panel").getBoundingClientRect().right
    ).length,
    smallestFont: Math.min(...all("td, p, small, bdi").map((e) => parseFloat(style(e).fontSize))),
    sections: all("section").filter(visible).map((e) => e.id),
    tableRows: all("tbody tr").filter(visible).length,
    pins: pins.length,
    overlappingPins: pins.filter((a) => pins.some((b) => a !== b && overlap(a, b))).length,
    images: page.images.length,
    brokenImages: all("img").filter((e) => !e.naturalWidth).length,
    foreign: all("#made, script, link, [src]:not([src^='data:']), a:not([href^='#'])").length,
    deadLinks: all("a").filter((e) => !page.getElementById(e.getAttribute("href").slice(1))).length,
    text: all("article")[0].textContent,
    rightToLeft: all("p").filter((e) => style(e).direction === "rtl").length,
  };
  if (page.querySelector("base")) {
    all("tbody a")[0].click();
    await new Promise((resolve) => setTimeout(resolve, 200));
    result.opened = frame.contentDocument?.querySelector("article:target")?.id;
  }
  return result;
}
addEventListener("load", async () => {
  const frames = [];
  for (const frame of document.querySelectorAll("iframe")) frames.push(await measure(frame));
  const host = {
    margin: getComputedStyle(document.body).margin,
    foreign: document.querySelectorAll("#made, style").length,
  };
  document.body.textContent = JSON.stringify({frames, host});
});
"""


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    path = next(found, None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    return path


def measure(browser, report, folder):
    """The file's page on a laptop and on a phone, then the notebook's display, then its host."""
    report.to_html(folder / "report.html")
    page = html.escape((folder / "report.html").read_text(encoding="utf-8"))
    frames = [f'<iframe width={w} height=800 srcdoc="{page}"></iframe>' for w in (LAPTOP, PHONE)]
    host = folder / "host.html"
    host.write_text(
        f"<!DOCTYPE html><meta charset=utf-8><script>{MEASURE}</script>"
        f"<body>{''.join(frames)}{report._repr_html_()}",
        encoding="utf-8",
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync virtual-time-budget=10000 dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"  # Chromium does not start as root without it.
    options = [f"--{flag}" for flag in [*flags.split(), f"user-data-dir={folder / 'profile'}"]]
    dump = subprocess.run(
        [browser, *options, host.as_uri()], capture_output=True, check=True, timeout=300
    ).stdout.decode()
    result = json.loads(html.unescape(re.search(r"<body>(\{.*\})</body>", dump)[1]))
    return *result["frames"], result["host"]


@pytest.fixture(scope="module", params=[3, 300])
def model_and_groups(request):
    rng = np.random.RandomState(0)
    groups = np.arange(max(90, 4 * request.param)) % request.param
    points = rng.randn(request.param, 64)[groups] + 0.1 * rng.randn(len(groups), 64)
    clusterer = DisCoderClusterer(request.param, max_epochs=10, n_init=1, random_state=0)
    return make_pipeline(FunctionTransformer(lambda _: points), clusterer.fit(points)), groups


def texts(groups, folder):
    return [
        f"{ARABIC} {MARKUP}</p></iframe> topic{group} {'w' * (150 + row % 9)}"
        for row, group in enumerate(groups)
    ]


def table(groups, folder):
    columns = {MARKUP: groups * 1e5, "w" * 200: [f"{group}{MARKUP}" for group in groups % 3]}
    return pd.DataFrame(columns, index=[f"{MARKUP}{row}" for row in range(len(groups))])


def photos(groups, folder):
    name = MARKUP if os.name == "posix" else "photo"
    paths = [folder / f"{name}{row}.png" for row in range(len(groups))]
    for path, group in zip(paths, groups, strict=True):
        Image.new("RGB", (40, 30), (80 * group % 256, group % 256, 90)).save(path)
    return paths


@pytest.mark.parametrize("make", [texts, table, photos])
def test_the_report_is_readable_and_keeps_text_as_text(browser, model_and_groups, make, tmp_path):
    model, groups = model_and_groups
    report = describe_clusters(model, make(groups, tmp_path))
    laptop, phone, notebook, host = measure(browser, report, tmp_path)
    n_in_use = (report.table["size"] > 0).sum()
    assert n_in_use > groups.max() / 2
    for seen in laptop, phone, notebook:
        assert seen["sections"] == ["overview", "map", "tree", "examples", "least-typical"]
        assert seen["tableRows"] == n_in_use
        assert seen["overflow"] == seen["cutOff"] == 0 and seen["smallestFont"] >= 11
        assert seen["foreign"] == seen["deadLinks"] == seen["brokenImages"] == 0
        assert (seen["images"] > 0) == (make is photos)
        assert (seen["rightToLeft"] > 0) == (make is texts)
        assert MARKUP in seen["text"] or os.name != "posix"
    for seen in laptop, phone:
        assert seen["pins"] >= min(n_in_use, 20) and seen["overlappingPins"] == 0
    assert notebook["opened"] == f"cluster-{report.table['size'].idxmax()}"
    assert host == {"margin": "8px", "foreign": 0}
