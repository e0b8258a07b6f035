# Needs KEDA, and the image of ./Dockerfile where the nodes can pull it: set newName and newTag below.
#
#   kubectl create namespace spillway
#   kubectl -n spillway create secret generic nats \
#     --from-literal=password=p$(openssl rand -hex 16) --from-literal=route-password=p$(openssl rand -hex 16)
#   kubectl -n spillway create secret generic spillway --from-literal=token=$(openssl rand -hex 16)
#   kubectl apply -k infra

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: spillway
resources:
  - kubernetes/nats.yaml
  - kubernetes/worker.yaml
  - kubernetes/autoscale.yaml
configMapGenerator:
  - name: nats
    files: [nats/cluster.conf, nats/account.conf]
images:
  - name: spillway-worker
    newName: spillway-worker
    newTag: '1'
