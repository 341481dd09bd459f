apiVersion: v1
kind: ServiceAccount
metadata:
  name: ingester
  namespace: bayplan
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scheduler
  namespace: bayplan
automountServiceAccountToken: false # Workers talk only to Redis.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: binder
  namespace: bayplan
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobs
  namespace: bayplan
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dashboard
  namespace: bayplan
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: redis
  namespace: bayplan
automountServiceAccountToken: false
