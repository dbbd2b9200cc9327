"""The topics as text for a terminal."""

from topyro.report import rankings
from topyro.report.fitted import Fitted


def summary_text(fitted: Fitted) -> str:
    """A line per topic with its share and top words, and one with its entities if it has any."""
    shares = rankings.topic_shares(fitted)
    entities = rankings.top_entities(fitted, 5)
    lines = ["topic   share  words"]
    for topic, words in enumerate(rankings.keywords(fitted, 8)):
        lines.append(f"{topic:5}  {shares[topic]:6.1%}  {', '.join(words)}")
        if entities[topic]:
            lines.append(f"{'':15}entities: {', '.join(name for _, name, _ in entities[topic])}")
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """Spell out control characters, so that a word cannot steer the terminal."""
    joiners = "\u200c\u200d"  # part of the spelling in Persian and Indic scripts
    return "".join(c if c.isprintable() or c in joiners else ascii(c)[1:-1] for c in text)
