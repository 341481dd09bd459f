"""Redis: keys, the log, leaders and plans."""
