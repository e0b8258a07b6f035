# It has no replicas field, because autoscale.yaml sets that.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: { app: worker }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  template:
    metadata:
      labels: { app: worker }
    spec:
      # 25 s for running handlers, and up to 10 s to hand back the runs.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: worker
          image: spillway-worker
          args: [worker, pipelines/pipeline.ts, --port, '7746', --host, 0.0.0.0]
          ports:
            - { name: http, containerPort: 7746 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # A handler that blocks the thread blocks this answer too. Allow more than the longest one takes.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          env:
            # Prometheus sends it to read /metrics. The probes need none.
            - name: SPILLWAY_TOKEN
              valueFrom:
                secretKeyRef: { name: spillway, key: token }
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: { name: nats, key: password }
            - name: SPILLWAY_NATS
              value: nats://spillway:$(NATS_PASSWORD)@nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
          resources:
            requests: { cpu: '1', memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
