"""When training stops, and which round it keeps, from the records of the rounds so far."""

History = list[dict[str, float]]

ROUNDS_A_CHECK = 4  # of the validation triples, which cost about as much as a round
PATIENCE = 4  # checks
LEAST_MRR_GAIN = 0.001
LEAST_LOSS_GAIN = 0.01


def is_best(history: History) -> bool:
    """Whether the last round was validated, and has the best MRR so far."""
    checks = [record["mrr"] for record in history if "mrr" in record]
    return "mrr" in history[-1] and history[-1]["mrr"] == max(checks)


def has_stalled(history: History) -> bool:
    """Whether the validation MRR, or without one the loss, has stopped improving."""
    if checks := [record["mrr"] for record in history if "mrr" in record]:
        return gain(checks, PATIENCE) < LEAST_MRR_GAIN
    return gain([-record["loss"] for record in history], ROUNDS_A_CHECK) < LEAST_LOSS_GAIN


def gain(values: list[float], window: int) -> float:
    """By how much the last `window` values beat the best before them."""
    if len(values) <= window:
        return float("inf")
    return max(values[-window:]) - max(values[:-window])
