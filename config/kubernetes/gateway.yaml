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
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8701"
    spec:
      # The preStop pause, the gateway's own grace time of 10 s, and room to spare.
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
          env:
            - name: NAMEGUARD_UPSTREAM
              value: http://agenta-api:8000
            # If this Redis has a password, take the whole URL from a Secret.
            - name: NAMEGUARD_REDIS
              value: redis://agenta-redis-durable:6381/1
            - name: NAMEGUARD_MODE
              value: enforce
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
          lifecycle:
            # Keeps accepting until the Ingress has dropped this pod. Needs Kubernetes 1.30.
            preStop:
              sleep:
                seconds: 5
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
kind: Service
metadata:
  name: nameguard
  labels:
    app.kubernetes.io/name: nameguard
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
