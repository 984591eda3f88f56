# A second Ingress beside Agenta's, whose longer paths outrank its /api.
# Give it the same class, host, tls section and routing annotations as Agenta's.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: nameguard
  labels:
    app.kubernetes.io/name: nameguard
spec:
  ingressClassName: traefik
  rules:
    - host: agenta.local
      http:
        paths:
          - path: /api/sessions/streams/header
            pathType: Prefix
            backend:
              service:
                name: nameguard
                port:
                  name: http
          # The API takes any number of /api prefixes.
          - path: /api/api
            pathType: Prefix
            backend:
              service:
                name: nameguard
                port:
                  name: http
