"""Answers for people, from the scheduler's own code: overviews, explanations and what-if runs. No I/O."""
