# One job over eight GPUs: `kubectl apply -f config/kubernetes-batch.yaml`. It needs an image with sayso
# and CUDA, and a ReadWriteMany volume with job.yaml, the audio and room for the outputs.
apiVersion: batch/v1
kind: Job
metadata:
  name: sayso-archive
spec:
  completionMode: Indexed
  # The N of --shard, below.
  completions: 8
  parallelism: 8
  # A pod that is started again goes on where the last one stopped.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: sayso
          image: registry.example.com/sayso
          workingDir: /archive
          command: [sayso, batch, job.yaml, --device, cuda, --shard, $(SHARD)/8]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            # Fill it once beforehand, with `sayso model pull`.
            - {name: SAYSO_CACHE_DIR, value: /archive/.cache}
          resources:
            requests: {cpu: 16, memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
          volumeMounts: [{name: archive, mountPath: /archive}]
      volumes:
        - {name: archive, persistentVolumeClaim: {claimName: archive}}
