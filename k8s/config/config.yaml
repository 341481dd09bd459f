# Reloaded when it changes, under Kubernetes and under Compose.
# In a cluster, leave default-scheduler out of schedulerNames: it places Bayplan's own pods.
scoring: leastAllocated
