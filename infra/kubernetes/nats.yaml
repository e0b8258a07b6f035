apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  # The servers must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: { app: nats }
  ports:
    - { name: client, port: 4222 }
    - { name: route, port: 6222 }
---
# For KEDA. This port asks for no password: keep it inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: nats-monitor
spec:
  selector: { app: nats }
  ports:
    - { name: monitor, port: 8222 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: nats }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  # One server alone never becomes ready, so they cannot start in turn.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: nats }
  template:
    metadata:
      labels: { app: nats }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: { app: nats }
      containers:
        - name: nats
          image: nats:2.15.1-alpine
          command: [nats-server, --config, /etc/spillway/cluster.conf, --http_port, '8222']
          env:
            - name: NATS_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: { name: nats, key: password }
            - name: NATS_ROUTE_PASSWORD
              valueFrom:
                secretKeyRef: { name: nats, key: route-password }
            - { name: NATS_LISTEN, value: '0.0.0.0:4222' }
            - { name: NATS_CLUSTER_LISTEN, value: '0.0.0.0:6222' }
            - { name: NATS_STORE, value: /data }
            - name: NATS_ROUTES
              value: >-
                ["nats://route:$(NATS_ROUTE_PASSWORD)@nats-0.nats:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-1.nats:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-2.nats:6222"]
          # Passes once its streams have caught up, so that a rolling update never leaves two replicas behind.
          startupProbe:
            httpGet: { path: /healthz, port: 8222 }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: '/healthz?js-server-only=true', port: 8222 }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: '/healthz?js-enabled-only=true', port: 8222 }
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: '1', memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/spillway, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: nats }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Well above CAPACITY in account.conf.
        resources:
          requests: { storage: 20Gi }
