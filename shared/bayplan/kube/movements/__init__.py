"""Movement objects: their definition, and how they are read."""

from bayplan.kube.queues import GROUP, VERSION

PATH = f"/apis/{GROUP}/{VERSION}/movements"
