"""Records, quantities, selectors and config. No I/O."""
