"""Whether two shares differ by more than sampling noise. One formula does not justify SciPy."""

from math import erfc, log1p, sqrt

FALSE_ALARM_RATE = 0.01
METHOD = "G-test with Yates's correction; Bonferroni, for a 1% chance of any false mark"


def p_value(before: int, before_total: int, after: int, after_total: int) -> float:
    """The two-sided chance of a difference this large, were both counts drawn from one distribution."""
    hits, total = before + after, before_total + after_total
    if not (before_total and after_total and 0 < hits < total) or before > before_total or after > after_total:
        return 1.0
    # In a two-by-two table every cell is equally far from its expected value.
    excess = max(0.0, abs(before * total - hits * before_total) / total - 0.5)
    sign = 1 if before * total > hits * before_total else -1
    g = 0.0
    for column, row, direction in (
        (hits, before_total, sign),
        (hits, after_total, -sign),
        (total - hits, before_total, -sign),
        (total - hits, after_total, sign),
    ):
        expected = column * row / total
        g += 2 * (expected + direction * excess) * log1p(max(direction * excess / expected, -1 + 1e-15))
    return erfc(sqrt(max(g, 0.0) / 2))
