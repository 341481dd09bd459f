apiVersion: apps/v1
kind: Deployment
metadata:
  name: each-service
spec:
  template:
    spec:
      containers:
        - name: main
          env: # A variable can use only those before it, and a patch puts its own first.
            - {name: REDIS_USER, value: bayplan}
            - name: REDIS_PASSWORD
            - name: BAYPLAN_REDIS_URL
              value: "rediss+sentinel://$(REDIS_USER):$(REDIS_PASSWORD)@\
                redis-0.bayplan.svc:26379,redis-1.bayplan.svc:26379,redis-2.bayplan.svc:26379/bayplan\
                ?ssl_ca_certs=/etc/redis-tls/ca.crt\
                &ssl_certfile=/etc/redis-tls/tls.crt&ssl_keyfile=/etc/redis-tls/tls.key"
          volumeMounts:
            - {name: redis-tls, mountPath: /etc/redis-tls, readOnly: true}
      volumes:
        - name: redis-tls
          secret: {secretName: redis-client-tls}
