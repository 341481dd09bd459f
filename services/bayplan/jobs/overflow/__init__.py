"""The lanes of overflow: one for this cluster, and one for each peer."""
