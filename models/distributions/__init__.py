"""The distributions that the programs need and NumPyro lacks."""

from topyro.models.distributions.discrete import OnGrid, Pick, Pointers, TokenOfDocument
from topyro.models.distributions.links import BlockLinks
from topyro.models.distributions.simplex import LogisticNormal, StickBreaking
from topyro.models.distributions.sphere import UniformBall, VonMisesFisher

__all__ = [
    "BlockLinks",
    "LogisticNormal",
    "OnGrid",
    "Pick",
    "Pointers",
    "StickBreaking",
    "TokenOfDocument",
    "UniformBall",
    "VonMisesFisher",
]
