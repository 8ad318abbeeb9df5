"""The clusterers that give DisCoder its initial labels. Each also works alone."""

from ._graph import GraphClustering
from ._latent_classes import LatentClassClustering

__all__ = ["GraphClustering", "LatentClassClustering"]
