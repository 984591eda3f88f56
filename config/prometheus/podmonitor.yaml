# For the Prometheus Operator. Add any label that your Prometheus selects PodMonitors by.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nameguard
  namespace: agenta
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: nameguard
  podMetricsEndpoints:
    - port: admin
