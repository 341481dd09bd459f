"""Order, placement and the recheck. No I/O."""
