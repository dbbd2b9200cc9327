"""The report: one HTML file that holds its data, its scripts and plotly.js.

Data travels as gzip in base64. That keeps the file small, and it means that no text of the user's
is ever part of the markup.
"""

import base64
import gzip
import json
from concurrent.futures import Executor, ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from topyro.corpus.files import atomic_path
from topyro.report import content, rankings, search
from topyro.report.fitted import Fitted
from topyro.report.sampling import within_memory

MAX_BYTES = 10_000_000
SCRIPTS = ["search.js", "charts.js", "page.js"]


def write_report(fitted: Fitted, path: str | Path) -> None:
    """Write the interactive report. It needs no network and stays under about 10 MB."""
    own, fitted = files("topyro.report"), within_memory(fitted)
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    with ThreadPoolExecutor(4) as pool:
        library = pool.submit(_block, "plotly", plotly.read_bytes())
        overview = pool.submit(lambda: _block("overview", _json(content.overview(fitted))))
        top_rows = [
            rankings.top_documents(fitted, topic, content.N_TOP_DOCUMENTS)
            for topic in range(len(fitted.topic_word))
        ]
        room = 1.0
        documents = _document_blocks(fitted, top_rows, room, pool)
        fixed = library.result() + overview.result()
        # How well a corpus compresses is only known afterwards.
        allowed = max(MAX_BYTES - len(fixed), MAX_BYTES // 4)
        while len(documents) > allowed and room > 0.01:
            room *= 0.9 * allowed / len(documents)
            documents = _document_blocks(fitted, top_rows, room, pool)
    html = Template((own / "page.html").read_text("utf-8")).substitute(
        style=(own / "page.css").read_text("utf-8"),
        script="\n".join((own / name).read_text("utf-8") for name in SCRIPTS),
        blocks=fixed + documents,
    )
    with atomic_path(Path(path)) as temporary:
        temporary.write_bytes(html.encode())


def _document_blocks(
    fitted: Fitted, top_rows: list[np.ndarray], room: float, pool: Executor
) -> str:
    chosen = content.select_documents(fitted, top_rows, room)
    listed = pool.submit(
        lambda: _block("documents", _json(content.documents(fitted, top_rows, chosen)))
    )
    index = search.build_index(chosen.searched, pool)
    return "".join(pool.map(_block, index, index.values())) + listed.result()


def _json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def _block(name: str, data: bytes) -> str:
    packed = base64.b64encode(gzip.compress(data, compresslevel=1, mtime=0)).decode()
    return f'<script type="application/gzip" id="data-{name}">{packed}</script>\n'
