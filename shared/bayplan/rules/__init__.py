"""One module per filter or score. No I/O."""
