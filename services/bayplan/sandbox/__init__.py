"""A real control plane on this machine, with a simulated kubelet."""
