"""Tables, plots and the HTML report of a fitted model."""

from topyro.report.explorable import Explorable
from topyro.report.export import write_doc_topics, write_tables
from topyro.report.fitted import Fitted
from topyro.report.listing import summary_text
from topyro.report.page import write_report

__all__ = [
    "Explorable",
    "Fitted",
    "summary_text",
    "write_doc_topics",
    "write_report",
    "write_tables",
]
