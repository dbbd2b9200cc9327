"""Export to pyLDAvis."""

from typing import Any

import numpy as np

from topyro.corpus.extras import require
from topyro.report.fitted import Fitted


def to_pyldavis(fitted: Fitted, **options: Any) -> Any:
    """Prepare a fit for `pyLDAvis.display` or `pyLDAvis.save_html`, with topics numbered from 0."""
    pyLDAvis = require("pyLDAvis", "pyldavis", "to_pyldavis")
    if len(fitted.topic_word) < 2:
        raise ValueError("pyLDAvis needs at least two topics.")

    def layout(topics: np.ndarray) -> np.ndarray:
        # Its own layout, which uses `eig` and so can come back complex, and then fails as JSON.
        return np.real(pyLDAvis.js_PCoA(topics))

    defaults = {"sort_topics": False, "start_index": 0, "n_jobs": 1, "mds": layout}
    return pyLDAvis.prepare(
        _distributions(fitted.topic_word),
        _distributions(fitted.doc_topic),
        fitted.doc_lengths,
        list(fitted.vocabulary),
        fitted.word_counts,
        **defaults | options,
    )


def _distributions(rows: np.ndarray) -> np.ndarray:
    """Rows in float64 and above zero, since pyLDAvis takes their logs and writes them as JSON."""
    rows = np.maximum(rows.astype(float), 1e-30)
    return rows / rows.sum(axis=1, keepdims=True)
