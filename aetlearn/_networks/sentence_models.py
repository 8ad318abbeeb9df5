"""A sentence-transformers model, with tokenization separate from the forward pass."""

import json
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

# Their model cards ask for these in clustering. Their files do not say so.
_PREFIX_BY_NAME = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": "query: ",
    r"nomic-embed-text-v1.*|modernbert-embed-(base|large)": "clustering: ",
}
# For a model that states no limit. Attention's memory grows with the square of this.
_MAX_TOKENS = 4096
_NO_LIMIT = 10**9
# Fast tokenizers keep their truncation as state, which two threads must not set at once.
_tokenizer_lock = threading.Lock()


class SentenceModel(nn.Module):
    """Maps the output of :meth:`tokenize` to a vector for each text."""

    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SentenceTransformer
        from transformers import PreTrainedTokenizerBase

        super().__init__()
        if not any(any(folder.glob(name)) for name in ("modules.json", "tokenizer*", "vocab*")):
            raise ValueError(
                "it has neither a preprocessor_config.json for images nor a tokenizer for text. "
                "Save the image processor or the tokenizer to the same folder."
            )
        self.model: Any = SentenceTransformer(
            str(folder), device="cpu", trust_remote_code=False, local_files_only=True
        )
        self.float().eval()
        # Static word embeddings have another kind of tokenizer, and neither pad nor truncate.
        self.max_tokens: int | None = None
        if isinstance(getattr(self.model, "tokenizer", None), PreTrainedTokenizerBase):
            self.max_tokens = self.model.max_seq_length = _token_limit(self.model)
        if (network := getattr(self.model[0], "auto_model", None)) is not None:
            # sentence-transformers does not pass on the report of its own loading.
            _, report = type(network).from_pretrained(
                module_folders(folder)[0], config=network.config, output_loading_info=True
            )
            refuse_missing_weights(report["missing_keys"])
        with torch.no_grad():
            self.n_features: int = self(self.tokenize(["a", "a a"], "")).shape[1]

    def default_prefix(self, name: str) -> str:
        prompts = {key.lower(): prompt for key, prompt in self.model.prompts.items() if prompt}
        # A model with a document prompt always needs a prompt. Symmetric tasks use the query's.
        for_documents = prompts.get("document") or prompts.get("passage")
        by_name = (
            prefix
            for pattern, prefix in _PREFIX_BY_NAME.items()
            if re.fullmatch(pattern, Path(name).name, re.IGNORECASE)
        )
        return (
            prompts.get("clustering")
            or self.model.prompts.get(self.model.default_prompt_name)
            or next(by_name, "")
            or (prompts.get("query", for_documents) if for_documents else "")
        )

    def token_ids(self, texts: list[str], prefix: str) -> list[list[int]]:
        """The ids that the network would get for each text, without truncation."""
        if "message" in self.model.modalities:  # one by one, since a batch is padded
            whole = {"chat_template": {"max_length": _NO_LIMIT}}
            each = (self.tokenize([text], prefix, processing_kwargs=whole) for text in texts)
            return [tokens["input_ids"][0].tolist() for tokens in each]
        texts = [prefix + text for text in texts]
        with _tokenizer_lock:
            return self.model.tokenizer(texts, truncation=False, verbose=False)["input_ids"]

    def known_text(self, ids: list[int]) -> str | None:
        """What is left of a text without its unknown tokens, or None if it has none."""
        tokenizer = self.model.tokenizer
        if tokenizer.unk_token_id not in ids:
            return None
        with _tokenizer_lock:
            return tokenizer.decode(ids, skip_special_tokens=True)

    def tokenize(self, texts: list[str], prefix: str, **options: Any) -> dict[str, Any]:
        # A model that also takes pictures would open, or download, a text that names one.
        inputs = [{"text": text} for text in texts] if "image" in self.model.modalities else texts
        with _tokenizer_lock:
            return dict(self.model.preprocess(inputs, prompt=prefix, **options))

    def forward(self, tokens: dict[str, Any]) -> Tensor:
        return self.model(tokens)["sentence_embedding"][:, : self.model.truncate_dim]


def module_folders(folder: Path) -> list[Path]:
    """Where the modules of a sentence-transformers model lie, in their order."""
    listing = folder / "modules.json"
    if not listing.is_file():
        return [folder]
    return [folder / module["path"] for module in json.loads(listing.read_bytes())]


def refuse_missing_weights(missing: Iterable[str]) -> None:
    """transformers initialises missing weights at random. Only unused ones may be missing."""
    if needed := sorted(key for key in missing if not re.search(r"^pooler\.|mask_token$", key)):
        raise ValueError(f"its file lacks {len(needed)} of the weights, such as {needed[0]}.")


def _token_limit(model: Any) -> int:
    """Many tokenizers state no limit, or one beyond the positions that the network has."""
    limit = model.max_seq_length
    for name, layer in model.named_modules():
        if (
            name.endswith(".position_embeddings")
            and getattr(layer, "padding_idx", None) is not None
        ):
            # RoBERTa-style models start their positions after padding_idx.
            limit = min(limit, layer.num_embeddings - layer.padding_idx - 1)
        elif name.endswith("text_model.embeddings.position_embedding"):  # CLIP's
            limit = min(limit, layer.num_embeddings)
    return limit if limit < _NO_LIMIT else _MAX_TOKENS
