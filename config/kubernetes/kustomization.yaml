# kubectl apply --kustomize config/kubernetes
#
# The names fit a Helm release called `agenta`, in the namespace below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agenta
resources:
  - gateway.yaml
  - ingress.yaml
images:
  # Build the Dockerfile, push it where the cluster can pull it, and name it here.
  - name: nameguard
    newName: registry.example.com/nameguard
    newTag: 0.3.0
