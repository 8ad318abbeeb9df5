"""The parts of the docstrings that several estimators share."""

import inspect
from typing import TypeVar

T = TypeVar("T", bound=type)

_PARTS = {
    "training parameters": """
max_epochs : int or "auto", default="auto"
    Passes over the data. 0 trains nothing, and fits all else. For clusters by prototypes
    "auto" is 0, unless ``cluster_prior`` or ``regularizer`` is set.
batch_size : int or "auto", default="auto"
    The most rows in a batch, over all processes.
learning_rate : float or "auto", default="auto"
    The peak of the schedule.
optimizer : {"auto", "muon", "adamw", "adam", "sgd"} or callable, default="auto"
    "sgd" has Nesterov momentum of 0.9. A callable, such as
    ``functools.partial(torch.optim.Adam, betas=(0.5, 0.999))``, gets the weights, ``lr``
    and ``weight_decay``.
lr_schedule : {"auto", "constant", "linear", "cosine"}, list or callable, default="auto"
    The factor on the learning rate for the share of training that is done: a name,
    ``(share, factor)`` points joined by straight lines, or a function. "auto" warms up,
    holds and falls to zero.
weight_decay : float or "auto", default="auto"
    Passed to the optimiser.
max_time : float or None, default=None
    Seconds for the fit. If the epochs would take longer, the schedule is compressed to end
    in time. The result then depends on the clock.
device : str or torch.device, default="auto"
    "auto" takes a CUDA device if there is one. Apple's GPU is "mps".
precision : {"auto", "float32", "bfloat16", "float16"}, default="auto"
    Of the networks in training. For images "auto" is mixed bfloat16 on hardware that
    computes in it, and mixed float16 with a gradient scaler on other CUDA devices. Outputs
    are always computed in float32.
compile : bool or "auto", default="auto"
    Whether to train through ``torch.compile``. "auto" does not.
random_state : int, RandomState or None, default=None
    On the same CPU with the same number of threads, an integer repeats a fit exactly.
verbose : int or "auto", default="auto"
    1 shows progress bars and 0 none. "auto" shows them for a long fit in a terminal or a
    notebook, but not in a search.
warm_start : bool, default=False
    Whether ``fit`` goes on from the fitted network.
callbacks : list or None, default=None
    skorch callbacks, such as ``EarlyStopping("train_loss")``. There is no validation loss.
    :doc:`/training` lists those that work.
checkpoint_dir : path or None, default=None
    Where ``fit`` writes a checkpoint after each epoch. The same fit, started again, goes
    on from it.
""",
    "image parameters": """
image_shape : tuple of int or None, default=None
    How a flat row folds into an image. One entry may be -1.
image_size : int, (int, int) or "auto", default="auto"
    The size to train at. Images are scaled to cover it, and what sticks out is cut off.
channel_axis : {"auto", 1, -1}, default="auto"
    "auto" takes the only end axis of size 4 or less, or else of 16 or less.
""",
    "network parameters": """
encoder : str, path, torch.nn.Module or featurizer, default="auto"
    For images "normalized", "compact", "strided", "nin", "alexnet", "resnet18", or a recipe's
    "discoder-mnist", "discoder-cifar10", "discoder-svhn" or "discoder-stl10". For vectors
    and documents "linear" or "mlp", and for clusters of vectors "prototypes". A hub id or a
    folder names a pretrained image model to adapt: see :doc:`/pretrained`. A module is copied
    and never changed. The clusterer and the classifier also take a featurizer, such as
    ``AETFeaturizer()``, to start from. For them "auto" pretrains by AET on 1,000 or more
    images: see :doc:`/discoder`.
view : "auto", float, callable or None, default="auto"
    The augmentation, which makes a random view of each sample. A number scales the default's
    strength, and None switches it off. A callable gets and returns a batch: images in 0..1,
    scaled vectors, or :class:`~aetlearn.transforms.SparseRows`.
normalize : "auto", (mean, std) or None, default="auto"
    "auto" learns the scaling at fit. Pass a pretrained backbone's published constants as
    they are: those for pixels in 0..1 are adapted to 8-bit and 16-bit images.
""",
    "layer parameters": """
layer : str or list of str, default="auto"
    The submodules of the encoder whose outputs are joined into the features. Changing it
    needs no refit. On a module of your own, "auto" is its output.
pool_size : int, "auto" or None, default="auto"
    The grid that each map is averaged to. None keeps it whole. Changing it needs no refit.
""",
    "selection parameter": """
selection : {"two_views", "same_view"}, default="two_views"
    "two_views" takes a sample's pseudo-label from one view and trains on another.
    "same_view" is the paper's, which tends to overfit to the first pseudo-labels.
""",
    "regularizer parameter": """
regularizer : {"auto", "negative_sampling", "generator"} or None, default="auto"
    The source of negative or generated samples, on which the encoder must have a high entropy.
    "auto" is negative sampling for documents and none otherwise. A generator, for images and
    vectors, enables ``sample``.
regularizer_weight : float or "auto", default="auto"
    The weight of that entropy in the loss. "auto" is 1, or 0.01 for a generator with two views.
""",
    "count parameters": """
n_clusters : int or "auto", default=8
    The number of clusters. "auto" finds it: see :doc:`/exploring`.
n_clusters_range : (int, int or None), default=(1, None)
    The fewest and the most clusters that ``n_clusters="auto"`` may find. None sets no bound.
min_cluster_size : int, default=5
    The fewest rows of a cluster that ``n_clusters="auto"`` may find.
""",
    "sample parameters": """
max_samples : int, default=8000
    The most distinct rows on which clusters are found, unless that is under 25 for each.
    Small groups far from these are searched for among all rows.
random_state : int, RandomState or None, default=None
    An integer repeats a fit exactly.
""",
    "sample attributes": """
n_clusters_ : int
    The number of clusters, as given or found.
n_clusters_levels_ : ndarray of int
    After ``n_clusters="auto"``: up to four numbers of clusters that the data supports, ascending
    and well apart, with ``n_clusters_`` among them.
labels_ : ndarray of shape (n_samples,)
    The cluster of each row. In the ``init_`` of a ``DisCoderClusterer``, of each sampled row.
n_features_in_ : int
    The number of columns.
feature_names_in_ : ndarray of str
    Set when X has column names.
""",
    "table parameter": """
column_kinds : "auto" or dict, default="auto"
    How to read some of a table's columns, by name: "number", "category", "date", "text" or
    "ignore". The others are read as their values suggest: see :doc:`/tables`.
column_weights : "auto" or dict, default="auto"
    The weights of some of a table's columns, by name. The others keep their automatic weights.
""",
    "table attributes": """
column_kinds_ : dict
    After a fit on a table, how each column was read. Ids and constants are "ignore".
column_weights_ : dict
    Each column's weight. Automatic ones, from 0 to 1, follow its dependence on the others.
missing_codes_ : dict
    The values that were read as missing, such as -9999 or "n/a", for the columns with any.
""",
    "shared attributes": """
config_ : frozen dataclass
    The settings as resolved, under the parameters' names, with no "auto" left.
encoder_ : torch.nn.Module
    The fitted network with its scaling. It takes images as ``(n, channels, height, width)``
    at the training size, in the input's units.
objective_ : Objective
    The encoder with all that was trained beside it, and the loss.
input_spec_ : frozen dataclass
    How X was read: its ``kind``, "tables", "texts", "images", "vectors" or "documents", and
    the ``shape`` of a row as the network gets it. For a table or texts, ``reader`` is the
    fitted :class:`~aetlearn.preprocessing.TableEncoder` or
    :class:`~aetlearn.preprocessing.TextEncoder`.
history_ : list of dict
    For each epoch ``train_loss`` and its parts, the last rate ``lr``, and seconds ``dur``.
n_iter_ : int
    The number of epochs trained.
n_features_in_ : int
    The number of values in a row. Not set for a list of texts, paths or images of mixed sizes.
feature_names_in_ : ndarray of str
    Set when X has column names.
""",
    "AET": """
L. Zhang, G.-J. Qi, L. Wang and J. Luo, "AET vs. AED: Unsupervised representation learning by
auto-encoding transformations rather than data", 2019, arXiv:1901.04596.
""",
    "DisCoder": """
G. Pandey and A. Dukkipati, "Unsupervised feature learning with discriminative encoder", 2017,
arXiv:1709.00672.
""",
}


def with_shared_docs(cls: T) -> T:
    """Fill in each ``{name}`` of a class's docstring."""
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "")
    for name, text in _PARTS.items():
        cls.__doc__ = cls.__doc__.replace(f"{{{name}}}", text.strip())
    return cls
