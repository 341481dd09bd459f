"""Katalyst's CustomNodeResource and Gödel's NMNode, and the pod annotations that go with them."""
