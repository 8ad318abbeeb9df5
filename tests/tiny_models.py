"""Small pretrained models with random weights, written as their publishers write them."""

import json
import tempfile

import numpy as np
import torch
import torch.nn.functional as F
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


def write_dinov3(folder):
    """Its processor needs torchvision, so its settings and steps are written out."""
    config = transformers.DINOv3ViTConfig(**VISION, num_register_tokens=2)
    model = write_model(folder, transformers.DINOv3ViTModel, config, config)
    mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    settings = {"image_processor_type": "DINOv3ViTImageProcessorFast", "resample": 2, **SQUASHED}
    settings |= {"image_mean": mean, "image_std": std, "do_center_crop": None, "crop_size": None}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))

    def processor(pictures, return_tensors):
        pixels = [torch.tensor(np.array(each)).permute(2, 0, 1)[None] / 255 for each in pictures]
        small = torch.cat([F.interpolate(p, 16, mode="bilinear", antialias=True) for p in pixels])
        centre, spread = (torch.tensor(values)[:, None, None] for values in (mean, std))
        return {"pixel_values": (small - centre) / spread}

    return processor, lambda pixels: model(pixels).pooler_output


def write_tower_classifier(folder, name, settings):
    """Its vectors are what its head reads."""
    towers = {"text_config": {**LAYERS, "vocab_size": 8}, "vision_config": VISION}
    config = getattr(transformers, f"{name}Config")(**towers)
    processor = getattr(transformers, f"{name}ImageProcessorPil")(**settings)
    model_class = getattr(transformers, f"{name}ForImageClassification")
    model = write_model(folder, model_class, config, processor)
    model.classifier = torch.nn.Identity()
    return processor, lambda pixels: model(pixels).logits


def write_siglip_classifier(folder):
    return write_tower_classifier(folder, "Siglip", SQUASHED)


def write_clip_classifier(folder):
    return write_tower_classifier(folder, "CLIP", CROPPED)


def write_sentence_clip(folder):
    """Laid out as sentence-transformers/clip-ViT-B-32."""
    result = write_clip(folder / "0_CLIPModel")
    tokens = ["<|startoftext|>", "a", "b", "a</w>", "b</w>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer({t: i for i, t in enumerate(tokens)}, [])
    tokenizer.save_pretrained(folder / "0_CLIPModel")
    kind = "sentence_transformers.models.CLIPModel"
    module = {"idx": 0, "name": "0", "path": "0_CLIPModel", "type": kind}
    (folder / "modules.json").write_text(json.dumps([module]))
    return result


def word_tokenizer():
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return transformers.BertTokenizer({t: i for i, t in enumerate(tokens)})


def write_phobert(folder):
    """A slow tokenizer with a file of its own kind and no limit, and room for ten tokens."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("a 1\nb 1\nab 1\n")
    (folder / "bpe.codes").write_text("a b</w> 1\n")
    tokenizer = transformers.PhobertTokenizer(str(folder / "vocab.txt"), str(folder / "bpe.codes"))
    config = transformers.RobertaConfig(vocab_size=9, max_position_embeddings=14, **LAYERS)
    write_model(folder, transformers.RobertaForMaskedLM, config, tokenizer)


def write_t5(folder):
    """Neither it nor its tokenizer has a limit."""
    config = transformers.T5Config(
        vocab_size=12, d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2
    )
    write_model(folder, transformers.T5EncoderModel, config, word_tokenizer())


def write_sentence_model(folder):
    """It reads ten words."""
    tokenizer = word_tokenizer()
    config = transformers.BertConfig(vocab_size=12, max_position_embeddings=12, **LAYERS)
    with tempfile.TemporaryDirectory() as plain:
        write_model(plain, transformers.BertModel, config, tokenizer)
        SentenceTransformer(plain, device="cpu").save(str(folder), create_model_card=False)


def write_chat_model(folder):
    """Of its sixteen tokens, the template takes five for each message."""
    tokenizer = word_tokenizer()
    tokenizer.add_tokens(["0"])  # by which sentence-transformers finds the template's end
    tokenizer.chat_template = (
        "{% for message in messages %}[CLS] red : : {{ message['content'] }} [SEP] {% endfor %}"
    )
    config = transformers.BertConfig(vocab_size=13, max_position_embeddings=16, **LAYERS)
    with tempfile.TemporaryDirectory() as plain:
        write_model(plain, transformers.BertModel, config, tokenizer)
        model = SentenceTransformer(plain, device="cpu")
        assert "message" in model.modalities
        model.save(str(folder), create_model_card=False)


def cosines(first, second):
    return torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second)).numpy()


def assert_close(first, second):
    np.testing.assert_allclose(first, second, atol=1e-4)


def saved(folder, images, suffix="png"):
    paths = [folder / f"{row}.{suffix}" for row in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    return paths
