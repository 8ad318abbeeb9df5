import http.server
import json
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from functools import partial
from unittest import SkipTest

import huggingface_hub
import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sklearn.datasets import load_sample_images
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from tiny_models import (
    WORDS,
    assert_close,
    cosines,
    saved,
    write_chat_model,
    write_clip,
    write_clip_classifier,
    write_clip_vision,
    write_dino,
    write_dinov3,
    write_phobert,
    write_resnet,
    write_sentence_clip,
    write_sentence_model,
    write_siglip_classifier,
    write_t5,
    write_vit_classifier,
)

import aetlearn
from aetlearn import PretrainedFeaturizer
from aetlearn._estimators import pretrained
from aetlearn.inspection import describe_clusters

TEXTS = ["red cat", "", "blue dog green dog red dog", "dog", "green cat blue"]


def as_batch(image):
    return torch.tensor(image.copy()).permute(2, 0, 1)[None].float()


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dino")
    write_dino(folder)
    return folder


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    write_sentence_model(folder)
    return folder


@pytest.fixture(scope="module")
def mixed():
    """Photos that are wide, tall, and smaller than any model's input."""
    china, flower = load_sample_images().images
    return [china[::4, ::4], flower[::3, 200:400:3], china[100:400:25, 100:450:25]]


# Agreement with the publishers.


@pytest.mark.parametrize(
    "write",
    [
        write_dino,
        write_dinov3,
        write_vit_classifier,
        write_resnet,
        write_clip,
        write_clip_vision,
        write_clip_classifier,
        write_siglip_classifier,
        write_sentence_clip,
    ],
)
def test_image_vectors_are_the_publishers(write, mixed, tmp_path):
    processor, vectors = write(tmp_path)
    with torch.no_grad():
        pictures = [Image.fromarray(image) for image in mixed]
        expected = vectors(processor(pictures, return_tensors="pt")["pixel_values"]).numpy()
    featurizer = PretrainedFeaturizer(tmp_path)
    results = [featurizer.fit_transform(X) for X in (mixed, pictures, saved(tmp_path, mixed))]
    module = featurizer.to_torch()
    results.append(np.concatenate([module(as_batch(each)).detach() for each in mixed]))
    for errors in results - expected:
        # Against the differences between pictures, since a random network's vectors are alike.
        assert np.linalg.norm(errors) < 0.03 * np.linalg.norm(expected - expected.mean(0))


def test_timm_resnet_gives_timms_answers_without_timm():
    name = "timm/resnet18.a1_in1k"
    featurizer = PretrainedFeaturizer(name)
    features = featurizer.fit_transform(load_sample_images().filenames)
    photo = load_sample_images().images[0][:236, :243]  # timm rounds its odd margin up
    assert (
        cosines(featurizer.to_torch()(as_batch(photo)).detach(), featurizer.transform([photo]))
        > 0.9999
    )
    weights = load_file(huggingface_hub.hf_hub_download(name, "model.safetensors"))
    logits = torch.from_numpy(features) @ weights["fc.weight"].T + weights["fc.bias"]
    # From timm 1.0.32 with its own transform.
    values, classes = logits.topk(3)
    assert classes.tolist() == [[442, 483, 698], [108, 599, 506]]
    np.testing.assert_allclose(values, [[-1.14, -2.71, -2.76], [-0.74, -1.53, -2.38]], atol=0.1)


def test_sentence_vectors_are_the_publishers():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["My card is lost.", "", "Où est mon colis ?", "I cannot find my credit card anywhere"]
    featurizer = PretrainedFeaturizer(name, batch_size=3).fit(texts)
    assert featurizer.revision_ == huggingface_hub.model_info(name, revision="main").sha
    expected = SentenceTransformer(name, device="cpu").encode(texts)
    assert cosines(featurizer.transform(texts), expected).min() > 0.9999


# Images.


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X / 255,
        lambda X: X.astype(">f4"),
        lambda X: X.transpose(0, 3, 1, 2),
        lambda X: torch.tensor(X),
        list,
    ],
)
def test_forms_of_an_array_agree(dino, photos, convert):
    featurizer = PretrainedFeaturizer(dino)
    assert_close(featurizer.fit_transform(convert(photos)), featurizer.fit_transform(photos))


def test_files_and_flat_rows_agree_with_the_array(dino, photos, tmp_path):
    expected, paths = PretrainedFeaturizer(dino).fit_transform(photos), saved(tmp_path, photos)
    for X in paths, pd.Series(map(str, paths)), pd.DataFrame({"path": paths}):
        assert_close(PretrainedFeaturizer(dino).fit_transform(X), expected)
    flat = PretrainedFeaturizer(dino, image_shape=(20, 24, 3))
    assert_close(flat.fit_transform(photos.reshape(24, -1)), expected)


def test_grey_is_repeated_and_a_grey_fit_does_not_drop_colour(dino, photos, tmp_path):
    grey, featurizer = photos[..., 0], PretrainedFeaturizer(dino)
    in_colour = featurizer.fit_transform(photos)
    expected = featurizer.transform(np.stack([grey] * 3, -1))
    assert_close(featurizer.fit_transform(grey), expected)
    assert_close(featurizer.fit_transform(saved(tmp_path, grey)), expected)
    assert_close(featurizer.transform(saved(tmp_path, photos)), in_colour)


def test_deep_images_are_stretched_over_their_range(dino, photos, tmp_path):
    grey = photos[..., 0].copy()
    grey[0, 0, :2] = 0, 255
    deep = 300 + 14 * grey.astype(np.uint16)
    expected = PretrainedFeaturizer(dino).fit_transform(grey)
    for X in deep, saved(tmp_path, deep, "tiff"), grey / 127.5 - 1, grey / 16:
        assert_close(PretrainedFeaturizer(dino).fit_transform(X), expected)
    given = PretrainedFeaturizer(dino, value_range=(300, 3870))
    assert_close(given.fit_transform(deep[5:6]), expected[5:6])


@pytest.mark.parametrize(("white", "stray"), [(1, 200), (4095, 60000), (1, -50)])
def test_a_stray_pixel_does_not_flatten_the_other_images(dino, photos, white, stray):
    X = photos / 255 * white
    X[:, 0, :2, 0] = 0, white
    expected = PretrainedFeaturizer(dino).fit_transform(X)
    X[7, 3, 3, 0] = stray
    assert_close(PretrainedFeaturizer(dino).fit_transform(X)[:7], expected[:7])


def test_a_bright_picture_in_a_dark_set_is_no_stray(dino, photos):
    X = np.r_[photos // 10, photos[:1]]
    assert PretrainedFeaturizer(dino).fit(X).value_range_ == (0, 255)


def test_flat_squares_get_thumbnails_in_a_report(dino, digits):
    X = digits[0][:30].reshape(30, 64)
    clusterer = aetlearn.DisCoderClusterer(2, max_epochs=5, random_state=0)
    model = make_pipeline(PretrainedFeaturizer(dino), clusterer).fit(X)
    assert "<img" in describe_clusters(model, X).to_html()


def test_a_row_does_not_depend_on_its_batch(dino, photos):
    X = np.concatenate([photos, photos[:1] // 20])
    featurizer = PretrainedFeaturizer(dino).fit(X)
    together = featurizer.transform(X)
    assert_close(featurizer.transform(X[-1:]), together[-1:])
    assert_close(featurizer.set_params(batch_size=7).transform(X[::-1]), together[::-1])
    with pytest.warns(UserWarning, match="those at fit ranged from 0 to 255"):
        featurizer.transform(X / 255)


def test_values_beyond_the_fitted_range_are_kept(dino, photos):
    featurizer = PretrainedFeaturizer(dino).fit(photos)
    bright = 300.0 + photos
    assert np.ptp(featurizer.transform(bright), axis=0).max() > 0.01


def test_bad_images_are_named(dino, photos, tmp_path):
    featurizer = PretrainedFeaturizer(dino, batch_size=4).fit(photos)
    before = featurizer.transform(photos)
    X = np.concatenate([photos] * 3).astype(float)
    X[70, 0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN in row 70"):
        featurizer.transform(X)
    paths = saved(tmp_path, photos)
    for row in 1, 20:
        paths[row].write_bytes(paths[row].read_bytes()[:200])
    with pytest.raises(ValueError, match=r"(?s)2 of 24 image files.*1\.png.*20\.png"):
        featurizer.transform(paths)
    with pytest.raises(ValueError, match=r"4 channels.*takes 1 or 3"):
        featurizer.fit(photos[..., [0, 1, 2, 2]])
    with pytest.raises(ValueError, match="is an image model, but X holds strings"):
        featurizer.fit(pd.Series(["red cat", "blue dog"]))
    assert_close(featurizer.transform(photos), before)


# Texts.


@pytest.mark.parametrize(
    "convert",
    [tuple, np.array, lambda X: pd.Series(X, index=range(200, 0, -1)), pd.DataFrame],
)
def test_texts_keep_their_order(bert, convert):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, rng.integers(10))) for _ in range(200)]
    features = PretrainedFeaturizer(bert, batch_size=4).fit_transform(convert(texts))
    assert_close(features, SentenceTransformer(str(bert), device="cpu").encode(texts))


@pytest.mark.parametrize(("prefix", "room"), [("", 10), ("query: ", 8)])
def test_a_long_text_is_the_mean_of_its_parts(bert, prefix, room):
    featurizer = PretrainedFeaturizer(bert, prefix=prefix, batch_size=2).fit(TEXTS)
    parts = featurizer.transform(["cat " * room, "dog " * room, "red"])
    found = featurizer.transform(["red", "cat " * room + "dog " * 3 * room, "cat " * 50 * room])
    shares = np.array([0.25, 0.75, 0])
    assert cosines(found[1:2], shares[None] @ parts) > 0.99999
    assert_close(np.linalg.norm(found[1]), shares @ np.linalg.norm(parts, axis=1))
    assert_close(found[[0, 2]], parts[[2, 0]])


def test_truncate_reads_only_the_beginning(bert):
    featurizer = PretrainedFeaturizer(bert, truncate=True).fit(TEXTS)
    with pytest.warns(UserWarning, match="1 of 2 texts .* were cut"):
        assert_close(*featurizer.transform(["cat " * 10, "cat " * 10 + "dog " * 10]))


def test_every_part_of_an_uneven_text_counts(bert):
    words = ["green"] * 30 + [":" * 40]
    texts = [" ".join([*words[:row], "dog", *words[row:]]) for row in (0, 12, 30, 31)]
    others = [text.replace("dog", "cat") for text in texts]
    featurizer = PretrainedFeaturizer(bert).fit(texts)
    assert abs(featurizer.transform(texts) - featurizer.transform(others)).max(1).min() > 1e-3


@pytest.mark.parametrize("prefix", ["", "query : "])
def test_a_chat_template_counts_towards_the_limit(tmp_path, prefix):
    write_chat_model(tmp_path)
    texts = [" ".join(["green"] * row + ["dog"] + ["green"] * (13 - row)) for row in range(14)]
    others = [text.replace("dog", "cat") for text in texts]
    featurizer = PretrainedFeaturizer(tmp_path, prefix=prefix).fit(texts)
    assert abs(featurizer.transform(texts) - featurizer.transform(others)).max(1).min() > 1e-4


def test_a_tokenizer_without_a_limit(tmp_path):
    write_t5(tmp_path / "t5")
    texts = ["red cat", "blue dog " * 400]
    expected = SentenceTransformer(str(tmp_path / "t5"), device="cpu").encode(texts)
    assert_close(PretrainedFeaturizer(tmp_path / "t5").fit_transform(texts), expected)
    write_phobert(tmp_path / "phobert")
    short, long = PretrainedFeaturizer(tmp_path / "phobert").fit_transform(["a " * 10, "a " * 30])
    assert_close(long, short)


def test_a_model_for_both_kinds_reads_texts_as_texts(photos, tmp_path):
    write_sentence_clip(tmp_path)
    texts = ["a b", "b", "b a a"]
    featurizer = pickle.loads(pickle.dumps(PretrainedFeaturizer(tmp_path).fit(texts)))
    expected = SentenceTransformer(str(tmp_path), device="cpu").encode(texts)
    name = str(saved(tmp_path, photos[:1])[0])
    assert_close(featurizer.transform([*texts, name, "a b " * 100])[:3], expected)


def test_texts_in_a_script_that_the_model_cannot_read_are_counted():
    texts = [
        "Où est mon colis ? 👍",
        "ธนาคารขึ้นดอกเบี้ย (2024)",
        "我的银行卡丢了怎么办",
        "Я потерял банковскую карту вчера вечером",
        "The sign said 銀 and nothing else, so we walked on.",
        "मेरा बैंक कार्ड कल शाम खो गया था",
        "👍",
    ]
    with pytest.warns(UserWarning, match=r"4 of 7 texts .* row 1\. .*paraphrase-multilingual"):
        PretrainedFeaturizer("all-MiniLM-L6-v2").fit_transform(texts)


def test_prefixes(bert, tmp_path):
    plain = PretrainedFeaturizer(bert).fit(TEXTS)
    e5 = shutil.copytree(bert, tmp_path / "e5-small-v2")
    expected = plain.transform([f"query: {text}" for text in TEXTS])
    assert_close(PretrainedFeaturizer(e5).fit_transform(TEXTS), expected)
    nomic = shutil.copytree(bert, tmp_path / "nomic-embed-text-v1.5")
    assert PretrainedFeaturizer(nomic).fit(TEXTS).prefix_ == "clustering: "
    gemma = shutil.copytree(bert, tmp_path / "gemma")
    for declared, prefix in [
        ({"query": "red ", "document": ""}, ""),
        ({"query": "red ", "document": "blue "}, "red "),
        ({"query": "red ", "document": "blue ", "Clustering": "green "}, "green "),
    ]:
        edit_json(gemma / "config_sentence_transformers.json", prompts=declared)
        expected = plain.transform([prefix + text for text in TEXTS])
        assert_close(PretrainedFeaturizer(gemma).fit_transform(TEXTS), expected)
    prompts = {"prompts": {"topic": "red "}, "default_prompt_name": "topic"}
    edit_json(e5 / "config_sentence_transformers.json", **prompts)
    assert PretrainedFeaturizer(e5).fit(TEXTS).prefix_ == "red "
    assert_close(PretrainedFeaturizer(e5, prefix="").fit_transform(TEXTS), plain.transform(TEXTS))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (["cat", None, np.nan], ValueError, r"missing value \(None\) in row 1, and 2 in all"),
        (pd.Series(["cat", pd.NA], dtype="string"), ValueError, r"\(<NA>\) in row 1"),
        (pd.DataFrame({"a": ["cat"], "b": ["dog"]}), ValueError, "one column"),
        (["cat", b"dog"], TypeError, "row 1 of X is of type bytes"),
        (["cat", "\ud800"], ValueError, "Row 1 of X is not valid Unicode"),
        (np.zeros((2, 8, 8)), ValueError, "one column of strings"),
        ("cat", ValueError, "single string"),
        (iter(TEXTS), TypeError, "list or a column"),
        ([], ValueError, "no rows"),
    ],
)
def test_bad_texts_are_named(bert, X, error, message):
    featurizer = PretrainedFeaturizer(bert).fit(TEXTS)
    for method in featurizer.fit, featurizer.transform:
        with pytest.raises(error, match=message):
            method(X)


def test_image_paths_are_no_texts(bert):
    with pytest.raises(ValueError, match="would embed the names"):
        PretrainedFeaturizer(bert).fit(load_sample_images().filenames)


def test_a_text_model_that_lacks_weights_is_refused(bert, tmp_path):
    folder, weights = (
        shutil.copytree(bert, tmp_path / "bert"),
        load_file(bert / "model.safetensors"),
    )
    del weights["pooler.dense.bias"]
    save_file(weights, folder / "model.safetensors")
    expected = PretrainedFeaturizer(bert).fit_transform(TEXTS)
    assert_close(PretrainedFeaturizer(folder).fit_transform(TEXTS), expected)
    del weights["encoder.layer.1.output.LayerNorm.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(ValueError, match=r"lacks 1 of the weights, such as encoder\.layer\.1"):
        PretrainedFeaturizer(folder).fit(TEXTS)


# Serving.


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("is_pretrained", [True, False])
@pytest.mark.usefixtures("small_fits")
def test_a_photo_pipeline_runs_as_an_onnx_file(dino, photos, mixed, tmp_path, is_pretrained):
    own = aetlearn.AETFeaturizer(max_epochs=1, random_state=0)
    clusterer = aetlearn.DisCoderClusterer(2, max_epochs=20, random_state=0)
    pipeline = make_pipeline(PretrainedFeaturizer(dino) if is_pretrained else own, clusterer)
    pipeline.fit([*photos, *mixed])
    module = torch.nn.Sequential(*(step.to_torch() for step in pipeline)).eval()
    free = torch.export.Dim.AUTO
    torch.onnx.export(
        module,
        (torch.zeros(2, 3, 300, 400),),
        tmp_path / "photos.onnx",
        input_names=["images"],
        dynamic_shapes=({0: free, 2: free, 3: free},),
        dynamo=True,
        external_data=False,
    )
    # Without torch, as on a server.
    session = onnxruntime.InferenceSession(tmp_path / "photos.onnx")
    for X in photos, *(image[None] for image in mixed):
        (found,) = session.run(None, {"images": X.transpose(0, 3, 1, 2).astype(np.float32)})
        np.testing.assert_allclose(found, pipeline.transform(X), atol=2e-3, rtol=1e-4)


# Saving.


def test_files_open_in_a_new_process_that_imports_lazily(dino, bert, photos, tmp_path):
    pipeline = make_pipeline(PretrainedFeaturizer(dino), KNeighborsClassifier(1))
    joblib.dump((pipeline.fit(photos, np.arange(24) % 2), photos), tmp_path / "images.joblib")
    sentences = PretrainedFeaturizer(bert, prefix="red ").set_output(transform="pandas").fit(TEXTS)
    sentences.save(tmp_path / "texts.safetensors")
    script = f"""
import sys, joblib, aetlearn
pipeline, photos = joblib.load(sys.argv[1] + "/images.joblib")
sentences = aetlearn.load(sys.argv[1] + "/texts.safetensors")
assert not {{"transformers", "sentence_transformers", "huggingface_hub"}} & set(sys.modules)
outputs = pipeline[0].transform(photos), sentences.transform({TEXTS})
joblib.dump(outputs, sys.argv[1] + "/outputs.joblib")
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    images, texts = joblib.load(tmp_path / "outputs.joblib")
    np.testing.assert_array_equal(images, pipeline[0].transform(photos))
    pd.testing.assert_frame_equal(texts, sentences.transform(TEXTS), check_exact=True)


def test_a_moved_folder_works_and_a_changed_one_is_refused(dino, photos, tmp_path):
    folder, path = shutil.copytree(dino, tmp_path / "first"), tmp_path / "featurizer.safetensors"
    featurizer = PretrainedFeaturizer(folder).fit(photos)
    expected = featurizer.transform(photos)
    featurizer.save(path)
    moved = folder.rename(tmp_path / "second")
    (moved / "README.md").write_text("Notes are no part of a model.")
    with pytest.raises(FileNotFoundError, match=r"first does not exist.*set_params"):
        aetlearn.load(path).transform(photos)
    assert_close(aetlearn.load(path).set_params(model=moved).transform(photos), expected)
    edit_json(moved / "preprocessor_config.json", image_mean=[0, 0, 0])
    with pytest.raises(ValueError, match="has changed since the fit"):
        aetlearn.load(path).set_params(model=moved).transform(photos)


def test_weights_overwritten_in_place_are_not_followed(dino, photos, tmp_path):
    folder = shutil.copytree(dino, tmp_path / "model")
    featurizer = PretrainedFeaturizer(folder).fit(photos)
    expected = featurizer.transform(photos)
    write_dino(tmp_path / "other", seed=1)
    shutil.copyfile(tmp_path / "other/model.safetensors", folder / "model.safetensors")
    assert_close(featurizer.transform(photos), expected)
    with pytest.raises(ValueError, match="has changed since the fit"):
        pickle.loads(pickle.dumps(featurizer)).transform(photos)
    assert abs(featurizer.fit_transform(photos) - expected).max() > 0.1


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path


def test_a_file_keeps_its_commit_when_the_branch_moves(empty_cache, photos, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository, old, new = empty_cache / "models--org--name", "a" * 40, "b" * 40
    (repository / "refs").mkdir(parents=True)

    def publish(commit, seed):
        write_dino(repository / "snapshots" / commit, seed)
        (repository / "refs/main").write_text(commit)
        return PretrainedFeaturizer("org/name").fit(photos)

    first, second = publish(old, 0), publish(new, 1)
    assert (first.revision_, second.revision_) == (old, new)
    expected, stored = first.transform(photos), pickle.dumps(first)
    assert abs(second.transform(photos) - expected).max() > 0.1
    assert_close(pickle.loads(stored).transform(photos), expected)
    assert_close(PretrainedFeaturizer("org/name", revision=old).fit_transform(photos), expected)
    shutil.rmtree(repository / "snapshots" / old)
    with pytest.raises(ConnectionError, match=f"at revision {old}"):
        pickle.loads(stored).transform(photos)


@pytest.mark.parametrize("parameter", ["model", "encoder"])
def test_a_copy_of_its_files_stands_in_for_a_hub_model(empty_cache, photos, monkeypatch, parameter):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository, commit = empty_cache / f"models--org--{parameter}", "c" * 40
    write_dino(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    adapting = partial(aetlearn.DisCoderFeaturizer, 4, max_epochs=1)
    model = (PretrainedFeaturizer if parameter == "model" else adapting)(
        **{parameter: f"org/{parameter}"}
    )
    expected, stored = model.fit(photos).transform(photos), pickle.dumps(model)
    shipped = shutil.move(repository / "snapshots" / commit, empty_cache / "shipped")
    (shipped / "pytorch_model.bin").write_text("A whole clone has both formats.")
    assert_close(
        pickle.loads(stored).set_params(**{parameter: shipped}).transform(photos), expected
    )
    write_dino(empty_cache / "other", seed=1)
    with pytest.raises(ValueError, match="does not hold the same files"):
        pickle.loads(stored).set_params(**{parameter: empty_cache / "other"}).transform(photos)


def test_all_files_of_a_tokenizer_are_downloaded(tmp_path, monkeypatch):
    def download(name, allow_patterns, **_):
        names = [path.name for path in (tmp_path / "hub").iterdir()]
        (tmp_path / "commit").mkdir(exist_ok=True)
        for name in huggingface_hub.utils.filter_repo_objects(names, allow_patterns=allow_patterns):
            shutil.copy(tmp_path / "hub" / name, tmp_path / "commit")
        return tmp_path / "commit"

    write_phobert(tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    expected = SentenceTransformer(str(tmp_path / "hub"), device="cpu").encode(["ab a", "b"])
    assert_close(PretrainedFeaturizer("org/phobert").fit_transform(["ab a", "b"]), expected)


def test_a_later_format_is_refused(dino, photos, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("aetlearn._storage.models.FORMAT_VERSION", 99)
        stored = pickle.dumps(PretrainedFeaturizer(dino).fit(photos))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        pickle.loads(stored)


# Models that cannot be had.


@pytest.mark.parametrize(
    ("status", "code", "error", "message"),
    [
        (
            404,
            "RepoNotFound",
            ValueError,
            "neither a folder nor a model.*sentence-transformers/name",
        ),
        (404, "RevisionNotFound", ValueError, "no revision 'v2'"),
        (403, "GatedRepo", PermissionError, "(?s)is gated.*The reason"),
        (401, "", ValueError, "The reason"),
        (403, "", ValueError, "(?s)refuses you.*The reason"),
    ],
)
def test_the_hubs_refusals(empty_cache, monkeypatch, request, status, code, error, message):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("X-Error-Message", "The reason")
            self.send_header("X-Error-Code", code)
            self.end_headers()

    server = http.server.HTTPServer(("127.0.0.1", 0), Refusing)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    request.addfinalizer(server.server_close)
    request.addfinalizer(server.shutdown)
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
    with pytest.raises(error, match=message):
        PretrainedFeaturizer("name", revision="v2").fit(TEXTS)


def test_no_network(empty_cache, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
        with pytest.raises(ConnectionError, match=r"'org/name'.*hub cannot be reached"):
            PretrainedFeaturizer("org/name").fit(TEXTS)


def test_missing_packages(dino, photos, tmp_path, monkeypatch):
    config = {"architecture": "convnext_tiny", "pretrained_cfg": {}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").touch()
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(ImportError, match=r"convnext_tiny needs timm.*pip install timm"):
        PretrainedFeaturizer(tmp_path).fit(photos)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[pretrained\]"'):
        PretrainedFeaturizer(dino).fit(photos)


def test_bad_folders(dino, photos, tmp_path):
    def refused(message, error=ValueError):
        with pytest.raises(error, match=message):
            PretrainedFeaturizer(str(folder)).fit(photos)

    folder = tmp_path / "model"
    refused("does not exist", FileNotFoundError)
    folder.mkdir()
    refused(r"holds no model\.safetensors")
    shutil.copytree(dino, folder, dirs_exist_ok=True)
    edit_json(folder / "preprocessor_config.json", rescale_factor=1 / 127.5)
    refused("does more than resize, crop and normalise")
    weights = load_file(dino / "model.safetensors")
    del weights["layernorm.weight"]
    save_file(weights, folder / "model.safetensors")
    refused(r"lacks 1 of the weights, such as layernorm\.weight")
    (folder / "model.safetensors").write_bytes(b"cut short")
    refused("Cannot load the model")
    (folder / "preprocessor_config.json").unlink()
    refused("Save the image processor or the tokenizer")


def test_a_models_own_code_is_not_run(dino, bert, photos, tmp_path):
    images, texts = shutil.copytree(dino, tmp_path / "a"), shutil.copytree(bert, tmp_path / "b")
    own_classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    edit_json(images / "config.json", model_type="own", auto_map=own_classes)
    modules = [{"idx": 0, "name": "0", "path": "", "type": "own.Model"}]
    (texts / "modules.json").write_text(json.dumps(modules))
    for folder, X in (images, photos), (texts, TEXTS):
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        with pytest.raises(ValueError, match="runs no code from a model's files"):
            PretrainedFeaturizer(folder).fit(X)
    assert not (tmp_path / "ran").exists()


# scikit-learn's contract.


@pytest.mark.parametrize(
    "params",
    [
        {"model": None},
        {"revision": 3},
        {"revision": "main"},
        {"prefix": None},
        {"prefix": "query: "},
        {"truncate": "yes"},
        {"value_range": (1, 0)},
        {"image_shape": (-1, -1)},
        {"channel_axis": 2},
        {"batch_size": 0},
        {"device": "abacus"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(dino, photos, params):
    with pytest.raises((TypeError, ValueError), match=next(iter(params))):
        PretrainedFeaturizer(dino).set_params(**params).fit(photos)


def test_pipeline_memory_embeds_once(bert, tmp_path, capsys):
    for n_neighbors in 1, 2:
        steps = PretrainedFeaturizer(bert, verbose=1), KNeighborsClassifier(n_neighbors)
        pipeline = make_pipeline(*steps, memory=str(tmp_path)).fit(TEXTS, range(5))
        assert ("5/5" in capsys.readouterr().err) == (n_neighbors == 1)
    assert list(pipeline.set_params(kneighborsclassifier__n_neighbors=1).predict(TEXTS)) == [
        *range(5)
    ]


def test_global_state_neither_changes_nor_matters(photos, tmp_path, capfd):
    write_vit_classifier(tmp_path)
    capfd.readouterr()
    state = torch.get_rng_state()
    expected = PretrainedFeaturizer(tmp_path).fit_transform(photos)
    assert torch.equal(torch.get_rng_state(), state) and capfd.readouterr() == ("", "")
    pretrained._load.cache_clear()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            assert_close(PretrainedFeaturizer(tmp_path).fit_transform(photos), expected)
    finally:
        torch.set_default_dtype(torch.float32)


@estimator_checks.parametrize_with_checks([PretrainedFeaturizer("dino", image_shape=(1, -1))])
def test_scikit_learn_check(estimator, check, dino):
    try:
        check(estimator.set_params(model=str(dino)))
    except SkipTest as reason:
        pytest.fail(f"The check was skipped: {reason}")


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_check_that_is_not_in_the_standard_set(dino, check):
    check("PretrainedFeaturizer", PretrainedFeaturizer(str(dino), image_shape=(1, -1)))
