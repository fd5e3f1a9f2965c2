"""Samples, their medians, and the targets that they meet or miss."""

import sys
from collections import defaultdict
from statistics import median


class WrongAnswer(Exception):
    """A program did not do the work, so its time would mean nothing."""


def expect(condition: object, what: str) -> None:
    if not condition:
        raise WrongAnswer(what)


class Report:
    def __init__(self) -> None:
        self._samples: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._targets: list[str] = []

    def add(self, work: str, program: str, value: float) -> None:
        print(f"{work}, {program}: {value:.4g}", file=sys.stderr)
        self._samples[work, program].append(value)

    def ratio(self, work: str, over: str, under: str) -> float:
        """The median of each round's own ratio, so that a machine's drift cancels out."""
        pairs = zip(self._samples[work, over], self._samples[work, under], strict=True)
        return median(first / second for first, second in pairs)

    def at_least(self, name: str, value: float, target: float) -> None:
        self._target(name, value, f"at least {target:g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._target(name, value, f"at most {target:g}", value <= target)

    def _target(self, name: str, value: float, target: str, met: bool) -> None:
        self._targets.append(f"| {name} | {value:.3g} | {target} | {'met' if met else 'MISSED'} |")

    def __str__(self) -> str:
        figures = [
            f"| {work} | {program} | {median(values):.4g} | {min(values):.4g} to {max(values):.4g} |"
            for (work, program), values in sorted(self._samples.items(), key=lambda item: item[0][0])
        ]
        rule = "|---|---|---|---|"
        first = ["| Work | Program | Median | Range |", rule, *figures]
        second = ["| Comparison | Measured | Target | Verdict |", rule, *self._targets]
        return "\n".join([*first, "", *second])
