# Neither the kubelet nor Prometheus can reach a port on loopback, so the probes run inside the container.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
  namespace: bayplan
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "false"}
    spec:
      containers:
        - name: main
          startupProbe:
            httpGet: null
            exec:
              command:
                - python
                - -c
                - &fetch import sys, urllib.request as u; u.build_opener(u.ProxyHandler({})).open(sys.argv[1])
                - http://127.0.0.1:8080/healthz
          livenessProbe:
            httpGet: null
            exec:
              command: [python, -c, *fetch, "http://127.0.0.1:8080/healthz"]
          readinessProbe:
            httpGet: null
            exec:
              command: [python, -c, *fetch, "http://127.0.0.1:8080/readyz"]
