import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from PIL import Image

import aetlearn
from aetlearn._storage import files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

# Runs each case with at most 1 GiB more than a small one has taken, and reports how it ended.
CAPPED = """
import json, resource, sys, time
import aetlearn

def fit(paths, size):
    options = {"max_epochs": 0, "encoder": "strided", "device": "cpu"}
    aetlearn.AETFeaturizer(image_size=size, **options).fit(paths)

def load(path):
    aetlearn.load(path)

fit(["small.png"] * 2, "auto")
taken = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (taken + 2**30,) * 2)
results = {}
for name, case in json.loads(sys.argv[1]).items():
    started = time.process_time()
    try:
        outcome = (load(case) if isinstance(case, str) else fit(*case)) or "done"
    except ValueError as error:
        outcome = str(error)
    results[name] = outcome, time.process_time() - started
print(json.dumps(results))
"""
REFUSED = {
    "many pixels": (["huge.png"] * 2, "auto", "250,000,000 pixels"),
    "beside large files": (["huge.png", *["large.png"] * 50], "auto", "250,000,000 pixels"),
    "inside an icon": (["huge.ico"] * 2, "auto", "250,000,000 pixels"),
    "a long side": (["long.png"] * 2, "auto", "100,000 on a side"),
    "a strip": (["strip.png"] * 2, "auto", "262,144 pixels"),
    "image_size": (["small.png"] * 2, 20_000, "16,777,216 pixels"),
    "image_size as a pair": (["small.png"] * 2, [100, 10**6], "16,777,216 pixels"),
}
FITTED = {"a phone's photo": ["phone.jpg"] * 2, "a scan": ["large.png", "small.png"]}

SAVED = Path(__file__).parents[1] / "saved_models"
LAYERS, PIXELS, CHANNELS = "128 MiB", "16,777,216 pixels", "channels or columns"
# A stored model, the entries of its header that are changed, and the words of the refusal.
CLAIMS = [
    ("aet", {"width": 3000}, LAYERS),
    ("aet", {"width": 10**30}, LAYERS),
    ("aet", {"shape": {"tuple": [1, 20_000, 20_000]}}, PIXELS),
    ("aet", {"shape": {"tuple": [1000, 4000, 4000]}}, CHANNELS),
    ("aet", {"zoom": 1000}, "limit of 2"),
    ("aet", {"width": 60, "shape": {"tuple": [1, 4096, 4096]}}, "do not fit"),
    ("probe", {"pool_size": 20_000, "layer": "block1"}, LAYERS),
    ("rotnet", {"width": 10**5}, LAYERS),
    ("autoencoder", {"shape": {"tuple": [1, 4096, 4096]}}, LAYERS),
    ("probe", {"width": 10**5}, LAYERS),
    ("probe", {"classes_": {"strings": ["a", "b", "c"], "dtype": "<U500000000"}}, LAYERS),
    ("clusterer", {"n_clusters": 10**7}, LAYERS),
    ("clusterer-documents", {"n_clusters": 10**9}, LAYERS),
    ("clusterer-documents", {"shape": {"tuple": [10**10]}}, CHANNELS),
    ("classifier-vectors", {"width": 10**5}, LAYERS),
    ("classifier-vectors", {"shape": {"tuple": [10**9]}}, CHANNELS),
    ("sphere-vectors", {"n_components": 10**6}, LAYERS),  # a small head, and a large queue
    ("sphere", {"n_components": 10**8}, LAYERS),
]
HEADERS = {
    f"format{version}/{name} {changes}": (changes, words)
    for version in (1, 2)
    for name, changes, words in CLAIMS
} | {
    "format2/clusterer-vectors merged": ({"groups": {"tuple": [0, 1, 10**9]}}, LAYERS),
    "format2/clusterer-vectors lopsided": ({"groups": [0] * 30_000 + [*range(30_000)]}, LAYERS),
}


def change_header(node, changes):
    """Set the named entries wherever they are, and return the names that were found."""
    found = set()
    for pair in node.get("dict", ()) if isinstance(node, dict) else ():
        if pair[0] in changes:
            pair[1] = changes[pair[0]]
            found.add(pair[0])
    for item in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        found |= change_header(item, changes)
    return found


def write_with_claims(name, changes, path):
    content, tensors = files.read(SAVED / f"{name.split()[0]}.safetensors")
    assert change_header(content, changes) == set(changes)
    files.write(path, content, tensors)
    return path.name


def black_png(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    data = zlib.compress(bytes(height * (1 + -(-width // 8))), 1)
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + data) + chunk(b"IEND")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    sizes = {"small": (32, 32), "huge": (22_000, 22_000), "large": (16_320, 12_240)}
    for name, size in {**sizes, "long": (1, 5_000_000), "strip": (90_000, 16)}.items():
        (folder / f"{name}.png").write_bytes(black_png(*size))
    huge = (folder / "huge.png").read_bytes()
    entry = struct.pack("<3H4B2H2I", 0, 1, 1, 32, 32, 0, 0, 1, 32, len(huge), 22)
    (folder / "huge.ico").write_bytes(entry + huge)
    Image.new("L", sizes["large"], 90).save(folder / "phone.jpg")
    cases = {name: case[:2] for name, case in REFUSED.items()}
    cases |= {name: (paths, "auto") for name, paths in FITTED.items()}
    for number, (name, (changes, _)) in enumerate(HEADERS.items()):
        cases[name] = write_with_claims(name, changes, folder / f"{number}.safetensors")
    root = str(Path(aetlearn.__file__).parents[1])
    script = f"import sys; sys.path.insert(0, {root!r})\n{CAPPED}"
    command = [sys.executable, "-c", script, json.dumps(cases)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", REFUSED)
def test_the_refusal_is_quick_and_states_the_limit(results, name):
    outcome, seconds = results[name]
    assert REFUSED[name][2] in outcome
    assert seconds < 2


@pytest.mark.parametrize("name", FITTED)
def test_200_megapixels_are_fitted_under_the_same_cap(results, name):
    assert results[name][0] == "done"


@pytest.mark.parametrize("name", HEADERS)
def test_a_header_that_claims_too_much_is_refused(results, name):
    outcome, seconds = results[name]
    assert ".safetensors " in outcome and HEADERS[name][1] in outcome
    assert seconds < 2


def test_a_large_model_is_not_held_to_the_room_for_what_is_not_stored(monkeypatch):
    monkeypatch.setattr("aetlearn._storage.limits.MAX_UNSTORED_BYTES", 20_000)
    for path in SAVED.glob("format*/*.safetensors"):
        assert aetlearn.load(path).n_iter_ > 0
