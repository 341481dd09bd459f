"""What a comparison found."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Findings:
    counts: Counter = field(default_factory=Counter)
    covered: Counter = field(default_factory=Counter)  # kube-scheduler's reasons, or its decisive scores.
    differences: list = field(default_factory=list)

    def compare(self, subject, theirs, ours):
        if theirs != ours:
            self.differences.append(f"{subject}\n  kube-scheduler: {theirs}\n  Bayplan:        {ours}")
