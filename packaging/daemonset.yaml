# Profiles every node, and pushes to an OpenTelemetry Collector. Set the image and the URL first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: profcore
data:
  profcore.ini: |
    [record]
    all = yes
    rate = 99
    every = 10s

    ; For Pyroscope, call this section [output-pyroscope].
    [output-otlp-push]
    url = http://otel-collector:4318

    ; These add to a timeline, which is not pushed.
    [track-memory]
    enabled = no
    [track-markers]
    enabled = no
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: profcore
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: profcore
  template:
    metadata:
      labels:
        app.kubernetes.io/name: profcore
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: profcore
          image: REGISTRY/profcore
          args: [-c, /etc/profcore/profcore.ini]
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            # The runtimes' default profiles refuse perf events, or the reading of processes outside the pod.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add:
                - PERFMON # to sample
                - BPF # to copy whole stacks
                - SYS_PTRACE # to read other processes' mappings and runtimes
                - DAC_READ_SEARCH # to read other users' binaries
                - CHECKPOINT_RESTORE # to read binaries that were deleted or replaced
                - SYSLOG # to name the kernel's functions
          volumeMounts:
            - {name: settings, mountPath: /etc/profcore, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: profcore}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        - {name: container-logs, hostPath: {path: /var/log/containers}}
