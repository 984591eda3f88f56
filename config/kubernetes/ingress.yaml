# A second Ingress beside Agenta's, whose longer paths outrank its /api.
# Give it the same class, host and tls section as Agenta's, and any annotations that choose the entry
# point or restrict access. Leave out those that rewrite paths: the gateway needs the path as it is.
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
          # The API takes any number of /api prefixes. With its last slash, this is no shorter than
          # the /api/(.*) that Agenta uses on ingress-nginx.
          - path: /api/api/
            pathType: Prefix
            backend:
              service:
                name: nameguard
                port:
                  name: http
