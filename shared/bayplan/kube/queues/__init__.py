"""Queue objects: their definition, how they are read and written, and how pods name them."""

GROUP, VERSION, RESOURCE = "scheduling.bayplan.dev", "v1alpha1", "queues"

MAX_NAME = 253  # That of an object.
MAX_WEIGHT = 1_000_000
MAX_NAMESPACES = 1000
