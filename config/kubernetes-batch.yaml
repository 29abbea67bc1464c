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
      # The image's user must be able to write to the volume. Its files are not all visited for each pod.
      securityContext: {runAsNonRoot: true, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      # The first pod downloads the model and converts it for a GPU, and the others wait for that.
      initContainers:
        - name: model
          image: &image registry.example.com/sayso
          command: [sayso, model, pull, --config, job.yaml, --precision, bf16]
          workingDir: /archive
          env:
            - &cache {name: SAYSO_CACHE_DIR, value: /archive/.cache}
            - &downloads {name: HF_HOME, value: /archive/.cache/huggingface}
          volumeMounts: &mounts [{name: archive, mountPath: /archive}]
      containers:
        - name: sayso
          image: *image
          workingDir: /archive
          command: [sayso, batch, job.yaml, --device, cuda, --shard, $(SHARD)/8]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - *cache
            - *downloads
          resources:
            requests: {cpu: 16, memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
          volumeMounts: *mounts
      volumes:
        - {name: archive, persistentVolumeClaim: {claimName: archive}}
