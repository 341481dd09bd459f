"""A worker that plans placements."""
