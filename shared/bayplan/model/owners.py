"""The kinds of controller that make a new pod for one that is evicted."""

# Any other kind is taken not to. Spark, for one, fails an application that loses its driver.
RECREATING = frozenset(
    {"ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "RayCluster"}
    | {"PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MPIJob"}
)
