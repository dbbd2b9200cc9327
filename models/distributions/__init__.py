"""The distributions that the programs need and NumPyro lacks."""

from topyro.models.distributions.discrete import OnGrid, Pick, Pointers, TokenOfDocument
from topyro.models.distributions.joined import EitherOf, RowsOf
from topyro.models.distributions.links import BlockLinks
from topyro.models.distributions.simplex import LogisticNormal, StickBreaking
from topyro.models.distributions.sphere import UniformBall, VonMisesFisher
from topyro.models.distributions.walk import Step, Walk

__all__ = [
    "BlockLinks",
    "EitherOf",
    "LogisticNormal",
    "OnGrid",
    "Pick",
    "Pointers",
    "RowsOf",
    "Step",
    "StickBreaking",
    "TokenOfDocument",
    "UniformBall",
    "VonMisesFisher",
    "Walk",
]
