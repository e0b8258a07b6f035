apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: { name: worker }
  # Not 0: workers create the consumer that is read here, and apply retention. With two, a takeover is prompt.
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    # One for each pipeline. The lag is the batches that have not ended, both those that wait and those that a worker has.
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats-monitor.spillway.svc.cluster.local:8222
        account: SPILLWAY
        # spillway_NAMESPACE_queues, for Spillway's --namespace.
        stream: spillway_spillway_queues
        # The pipeline's name, if that is up to 32 lower-case letters, digits and hyphens. Otherwise see /jsz?consumers=true.
        consumer: enrich
        # Batches for each worker.
        lagThreshold: '50'
    # One wide run is a single batch, however many workers it could use.
    - type: cpu
      metricType: Utilization
      metadata: { value: '70' }
