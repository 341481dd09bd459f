"""Other projects' group objects: one module per dialect, read into one record and written back."""

from bayplan.kube.groups.registry import DIALECTS

__all__ = ["DIALECTS"]
