"""Prints figures, and remembers the targets that were missed."""
import statistics

missed = []


def row(what, measured, target=None, met=True):
    print(f"{'     ' if target is None else 'met  ' if met else 'MISS '} {what}: {measured}"
          + (f"  (target: {target})" if target else ""), flush=True)
    if not met:
        missed.append(what)


def with_spread(values, digits):
    """The median, and the quartiles around it."""
    low, median, high = statistics.quantiles(values, method="inclusive")
    return f"{median:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"
