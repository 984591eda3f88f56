apiVersion: apps/v1
kind: Deployment
metadata:
  name: nameguard
  labels:
    app.kubernetes.io/name: nameguard
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nameguard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nameguard
        # The chart's NetworkPolicy lets only the pods of its release reach Redis.
        app.kubernetes.io/instance: agenta
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8701"
    spec:
      # The shutdown delay, the grace time of 10 s, and room to spare.
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: nameguard
      containers:
        - name: nameguard
          image: nameguard
          envFrom:
            - configMapRef:
                name: nameguard-defaults
          env:
            - name: NAMEGUARD_UPSTREAM
              value: http://agenta-api:8000
            # The chart's Secret has this key if its Redis has a password.
            - name: REDIS_DURABLE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: agenta
                  key: REDIS_DURABLE_PASSWORD
                  optional: true
            - name: NAMEGUARD_REDIS
              value: redis://:$(REDIS_DURABLE_PASSWORD)@agenta-redis-durable:6381/1
            - name: NAMEGUARD_MODE
              value: enforce
            # Keeps serving until the Ingress has dropped this pod.
            - name: NAMEGUARD_SHUTDOWN_DELAY
              value: 5s
            # With no CPU limit, the default would be one for each of the node's cores.
            - name: NAMEGUARD_WORKERS
              value: "2"
            - name: NAMEGUARD_LOG_FORMAT
              value: json
          ports:
            - name: http
              containerPort: 8700
            - name: admin
              containerPort: 8701
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nameguard-defaults
data:
  # For a Redis with no password. Kubernetes would leave an undefined variable in the URL as text.
  REDIS_DURABLE_PASSWORD: ""
---
apiVersion: v1
kind: Service
metadata:
  name: nameguard
  labels:
    app.kubernetes.io/name: nameguard
  annotations:
    # With no ready pod, Traefik would drop the route and send renames on to the API unguarded.
    # Given the Service's own address, it keeps the route and answers 502.
    traefik.ingress.kubernetes.io/service.nativelb: "true"
spec:
  selector:
    app.kubernetes.io/name: nameguard
  ports:
    - name: http
      port: 8700
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nameguard
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nameguard
