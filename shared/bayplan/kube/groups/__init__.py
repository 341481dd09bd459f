"""Other projects' group objects: one module per dialect, read into one record and written back."""

from bayplan.kube.groups.registry import DIALECTS
from bayplan.kube.groups.writing import patches, reference, waits_for_admission

__all__ = ["DIALECTS", "patches", "reference", "waits_for_admission"]
