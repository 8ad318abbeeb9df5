"""Small pretrained models with random weights, written as their publishers write them."""

import tempfile

import numpy as np
import torch
import transformers
from PIL import Image
from sentence_transformers import SentenceTransformer

LAYERS = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "initializer_range": 0.2,
}
WORDS = ["red", "green", "blue", "cat", "dog", "query", ":"]
VISION = {**LAYERS, "image_size": 16, "patch_size": 8}
CROPPED = {"size": {"shortest_edge": 20}, "crop_size": {"height": 16, "width": 16}}
SQUASHED = {"size": {"height": 16, "width": 16}}


def write_model(folder, model_class, config, preprocessor, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = model_class(config).eval()
    model.save_pretrained(folder)
    preprocessor.save_pretrained(folder)
    return model


def write_dino(folder, seed=0):
    config = transformers.Dinov2Config(**VISION)
    processor = transformers.BitImageProcessorPil(**CROPPED)
    model = write_model(folder, transformers.Dinov2Model, config, processor, seed)
    return processor, lambda pixels: model(pixels).last_hidden_state[:, 0]


def write_vit_classifier(folder):
    config = transformers.ViTConfig(**VISION)
    processor = transformers.ViTImageProcessorPil(**SQUASHED)
    model = write_model(folder, transformers.ViTForImageClassification, config, processor)
    return processor, lambda pixels: model.vit(pixels).last_hidden_state[:, 0]


def write_resnet(folder):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1])
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    model = write_model(folder, transformers.ResNetForImageClassification, config, processor)
    return processor, lambda pixels: model.resnet(pixels).pooler_output.flatten(1)


def write_clip(folder):
    text = {**LAYERS, "vocab_size": 8}
    config = transformers.CLIPConfig(text_config=text, vision_config=VISION, projection_dim=8)
    processor = transformers.CLIPImageProcessorPil(**CROPPED)
    model = write_model(folder, transformers.CLIPModel, config, processor)
    return processor, lambda pixels: model.get_image_features(pixels).pooler_output


def write_clip_vision(folder):
    config = transformers.CLIPVisionConfig(**VISION, projection_dim=8)
    processor = transformers.CLIPImageProcessorPil(**CROPPED)
    model = write_model(folder, transformers.CLIPVisionModelWithProjection, config, processor)
    return processor, lambda pixels: model(pixels).image_embeds


def write_sentence_model(folder):
    """It reads ten words."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer({t: i for i, t in enumerate(tokens)})
    config = transformers.BertConfig(vocab_size=len(tokens), max_position_embeddings=12, **LAYERS)
    with tempfile.TemporaryDirectory() as plain:
        write_model(plain, transformers.BertModel, config, tokenizer)
        SentenceTransformer(plain, device="cpu").save(str(folder), create_model_card=False)


def cosines(first, second):
    return torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second)).numpy()


def assert_close(first, second):
    np.testing.assert_allclose(first, second, atol=1e-4)


def saved(folder, images, suffix="png"):
    paths = [folder / f"{row}.{suffix}" for row in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return paths
