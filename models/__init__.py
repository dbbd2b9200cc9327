"""The models as NumPyro programs, each with a hand-written mean-field guide."""

from topyro.models.baselines import dcsbm, dcsbm_guide, lflda, lflda_guide, topicvec, topicvec_guide
from topyro.models.cete import cete, cete_guide, embedded_topics
from topyro.models.design import Design, Tokens
from topyro.models.distributions import (
    BlockLinks,
    LogisticNormal,
    OnGrid,
    Pick,
    StickBreaking,
    UniformBall,
    VonMisesFisher,
)
from topyro.models.joint import joint, joint_guide
from topyro.models.kge_lda import kge_lda, kge_lda_guide
from topyro.models.lda import lda, lda_guide, topic_assignments
from topyro.models.priors import Prior

__all__ = [
    "BlockLinks",
    "Design",
    "LogisticNormal",
    "OnGrid",
    "Pick",
    "Prior",
    "StickBreaking",
    "Tokens",
    "UniformBall",
    "VonMisesFisher",
    "cete",
    "cete_guide",
    "dcsbm",
    "dcsbm_guide",
    "embedded_topics",
    "joint",
    "joint_guide",
    "kge_lda",
    "kge_lda_guide",
    "lda",
    "lda_guide",
    "lflda",
    "lflda_guide",
    "topic_assignments",
    "topicvec",
    "topicvec_guide",
]
