# Replicas on GPUs that hand their streams over when they stop, and scale with the number of streams:
#
#   kubectl create secret generic sayso --from-literal=key=$(openssl rand -hex 24)
#   kubectl apply -f config/kubernetes-server.yaml
#
# It needs an image from Containerfile, and a storage class with ReadWriteMany. Scaling also needs
# the Prometheus operator, and an adapter that offers sayso_streams as a custom metric. For rooms,
# put a proxy in front that routes as nginx.conf does.
apiVersion: v1
kind: ConfigMap
metadata: {name: sayso}
data:
  server.yaml: |
    device: cuda
    serve:
      bind: 0.0.0.0:8750
      snapshot_dir: /var/lib/sayso/streams
      # Thousands of streams take a while to save.
      shutdown_timeout_ms: 100000
      resume_timeout_ms: 120000
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: sayso}
spec:
  accessModes: [ReadWriteMany]
  # 4 GB for the model, and 13 MB for each stream that is handed over.
  resources: {requests: {storage: 64Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sayso}
spec:
  selector: {matchLabels: {app: sayso}}
  # A new replica is ready before an old one stops.
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template:
    metadata: {labels: {app: sayso}}
    spec:
      # The sleep before SIGTERM, shutdown_timeout_ms, and some to spare.
      terminationGracePeriodSeconds: 120
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: sayso
          image: registry.example.com/sayso
          args: [serve, --config, /etc/sayso/server.yaml]
          env:
            - name: SAYSO_API_KEY
              valueFrom: {secretKeyRef: {name: sayso, key: key}}
          ports: [{name: http, containerPort: 8750}]
          # Nothing answers until the model is loaded, and the first replica must download it.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 600}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          # The service stops sending connections here meanwhile.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          resources:
            requests: {cpu: 8, memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: config, mountPath: /etc/sayso}
            - {name: shared, mountPath: /var/lib/sayso}
      volumes:
        - {name: config, configMap: {name: sayso}}
        - {name: shared, persistentVolumeClaim: {claimName: sayso}}
---
apiVersion: v1
kind: Service
metadata: {name: sayso}
spec:
  selector: {app: sayso}
  ports: [{name: http, port: 8750, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: sayso}
spec:
  selector: {matchLabels: {app: sayso}}
  maxUnavailable: 1
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: sayso}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sayso}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: sayso_streams}
        # Half of what an H100 carries, so that one replica can take up another's streams.
        target: {type: AverageValue, averageValue: "2000"}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: sayso}
spec:
  selector: {matchLabels: {app: sayso}}
  podMetricsEndpoints:
    - port: http
      authorization: {credentials: {name: sayso, key: key}}
