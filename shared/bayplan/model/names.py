"""The forms of Kubernetes' names, as regular expressions."""

WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"  # A namespace, or what lies between the dots of a name.
OBJECT_NAME = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
