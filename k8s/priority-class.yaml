apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: bayplan-critical
value: 1000000000 # The highest outside the system's own classes.
description: For Bayplan's own pods, which must find room even in a cluster that Bayplan has filled.
