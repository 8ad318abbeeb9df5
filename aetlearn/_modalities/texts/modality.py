"""Documents, as sparse rows of word weights."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from ..._clustering.top_words import top_columns
from ..._clustering.unequal_topics import with_unequal_topics
from ..._config import Augmentation, Defaults, Task
from ..._data.distinct import distinct_sample
from ..._data.source import Source, send_rows
from ..._networks import catalog
from ..._networks.encoder import Encoder, WordWeighting
from ..._networks.exported import FromDenseRows
from ..._networks.layers import SparseLinear
from ..._sparse import SparseRows
from ...transforms import WordSample
from ..base import Descriptor, Modality, Preprocessing
from .documents import DocumentSource

# More of either finds smaller topics, and takes longer.
_DOCUMENTS_FOR_LSA, _MAX_LSA_COMPONENTS = 8000, 200
# A view with half the words of a short text often misses its topic, so there the initial labels
# weigh more, and in long texts DisCoder's own. These are medians of distinct words.
_SHORT_AND_LONG = 15, 30
# Long rows in a matrix this full are told apart better by the graph than by a few entries.
_FULL = 0.04
_SHORTEST_DIRECTION = 0.2  # of the median length; more would gather short texts of any topic


class Documents(Modality):
    architectures = catalog.DOCUMENT_ARCHITECTURES
    regularizers = ("negative_sampling",)
    descriptor_name = "lsa"
    takes_modules = False

    def defaults(
        self, task: Task, source: Source, encoder: Any, device: torch.device, n_groups: int = 1
    ) -> Defaults:
        assert isinstance(source, DocumentSource)
        n_rows, n_words = source.matrix.shape
        length = source.median_length()
        shortness = float(np.interp(length, _SHORT_AND_LONG, (1, 0)))
        words = Defaults(
            encoder="linear",
            view=WordSample(),
            # Every step updates every word, which larger batches repay on a large collection.
            batch_size=min(n_rows, int(np.clip(n_rows // 100, 1000, 4000))),
            steps=700,
            max_epochs=300,
            learning_rate=0.01 if encoder == "mlp" else 0.1,
            # A few documents are soon overfitted, rare word by rare word. On many, decay costs
            # the rare words that tell the 20 Newsgroups apart.
            weight_decay=float(np.clip(2000 / n_rows, 0.1, 1)),
            regularizer="negative_sampling",
            init="graph" if task == "clusters" or shortness else "random",
            anchor_weight=0.4 * shortness,
            share_of_votes=0.5,
            trust_in_restarts=1 - 0.7 * shortness,
            # More restarts steady the stripped 20 Newsgroups. Each has weights for every word.
            max_heads=20,
            max_head_outputs=int(np.clip(8e6 / n_words, 160, 400)),
        )
        if task != "clusters" or source.density() < _FULL:
            return words
        view = WordSample(min(int(length) // 2, 200))
        return replace(words, view=view, steps=60, anchor_weight=0.8, max_heads=1)

    def scale_augmentation(self, default: Any, strength: float) -> Augmentation:
        return WordSample(math.ceil(default.n_words / strength), default.max_share**strength)

    def resolve_normalize(self, normalize: Any, source: Source) -> str:
        """Counts become tf-idf. What is weighted already only gets rows of length one."""
        if not isinstance(normalize, str | None):
            raise ValueError('For sparse input, normalize must be "auto" or None.')
        assert isinstance(source, DocumentSource)
        return "tf-idf" if normalize is not None and source.lacks_idf() else "length"

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        weighting = WordWeighting(self.spec.shape[0], counts=normalize == "tf-idf")
        return Preprocessing(weighting, nn.Identity())

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        preprocessing = self.blank_preprocessing(normalize)
        preprocessing.rescale.get_buffer("idf").copy_(_idf(source))
        return preprocessing

    def extend_preprocessing(self, encoder: Encoder, source: Source, n_known: int) -> None:
        encoder.rescale.get_buffer("idf")[n_known:] = _idf(source)[n_known:]

    def blank_rows(self, device: torch.device | str = "cpu") -> SparseRows:
        places = torch.zeros(3, dtype=torch.long, device=device)
        return SparseRows(places, places[:0], torch.zeros(0, device=device))

    def dry_rows(self, encoder: Encoder, device: torch.device | str = "cpu") -> SparseRows:
        return self.blank_rows(device)

    def build_head(self, encoder: Encoder, n_outputs: int) -> nn.Module:
        linear = nn.Linear if encoder.layer_names() else SparseLinear
        return linear(self.code_size(encoder), n_outputs)

    def export_front_end(self) -> nn.Module:
        return FromDenseRows(torch.tensor(self.spec.columns))

    def negative_samples(self, rows: SparseRows) -> SparseRows:
        """A real document's length and weights, with words drawn by their frequency."""
        count = len(rows.columns)
        picks = torch.randint(max(count, 1), (count,), device=rows.columns.device)
        # A hashed word has a sign of its own.
        values = rows.values.copysign(rows.values[picks])
        return SparseRows(rows.offsets, rows.columns[picks], values)

    def flat_points(self, rescaled: SparseRows) -> sp.csr_array:
        offsets, columns, values = (part.cpu().numpy() for part in rescaled)
        return sp.csr_array((values, columns, offsets), (rescaled.n_rows, self.spec.shape[0]))

    def descriptor(
        self, name: str, rescale: nn.Module, source: Source, n_groups: int, device: torch.device
    ) -> Descriptor:
        """Latent semantic analysis, as directions from the mean document."""
        rows = send_rows(source.read(distinct_sample(source, _DOCUMENTS_FOR_LSA)[0]), device)
        sample = self.flat_points(rescale(rows))
        count = min(*sample.shape, 2 * n_groups + 10, _MAX_LSA_COMPONENTS)
        axes = randomized_svd(
            sample, count, n_iter=3, power_iteration_normalizer="QR", random_state=0
        )[2].T
        mean = normalize(sample @ axes).mean(0)
        # A document of which the components hold next to nothing has no direction in them.
        least = float(
            _SHORTEST_DIRECTION * np.median(np.linalg.norm(sample @ axes, axis=1)) + 1e-12
        )
        mean_direction, basis = (
            torch.tensor(part, device=device).contiguous() for part in (mean, axes)
        )
        return lambda rows: F.normalize(
            F.normalize(rescale(rows).times(basis), eps=least) - mean_direction
        )

    def refine_labels(self, rescale: nn.Module, sample: Any, labels: np.ndarray) -> np.ndarray:
        weights = self.flat_points(rescale(sample.source.read(sample.regular.rows)))
        return with_unequal_topics(labels, weights, sample.regular.points, sample.seed)

    def top_columns(self, source: Source, labels: np.ndarray, n_clusters: int) -> list[np.ndarray]:
        assert isinstance(source, DocumentSource)
        return top_columns(source.matrix, labels, n_clusters)


def _idf(source: Source) -> Tensor:
    assert isinstance(source, DocumentSource)
    return torch.from_numpy(source.idf())
