# One sweep on its own autoscaling Ray cluster. Needs KubeRay 1.6 or later.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: wdc-sweep
spec:
  entrypoint: >-
    python /app/sweeps/perturbation_grid.py
    cluster.autoscale=true cluster.gpus_per_worker=1 cluster.concurrency=4
  backoffLimit: 3 # a retry starts a new cluster, and the sweep resumes from the volume
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: { mode: token } # KubeRay generates the token and keeps it in a Secret
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: { num-cpus: "0" } # the driver lives here, and no trial does
      template:
        metadata: &metadata
          labels: { app: wdc }
        spec:
          enableServiceLinks: false
          securityContext: &security { runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
          containers:
            - name: ray-head
              image: wdc
              env:
                - { name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000" }
              resources:
                requests: { cpu: "2", memory: 8Gi }
                limits: { cpu: "2", memory: 8Gi }
              volumeMounts: &mounts
                - { name: results, mountPath: /results }
          volumes: &volumes
            - name: results
              persistentVolumeClaim: { claimName: wdc-results }
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          metadata: *metadata
          spec:
            enableServiceLinks: false
            securityContext: *security
            tolerations:
              - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
            containers:
              - name: ray-worker
                image: wdc
                resources:
                  requests: { cpu: "4", memory: 16Gi, nvidia.com/gpu: "1" }
                  limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: "1" }
                volumeMounts: *mounts
            volumes: *volumes
---
# WDC_HOME: the sweep's record, its checkpoints and the data cache. All Ray pods mount it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wdc-results
spec:
  accessModes: [ReadWriteMany] # add a storageClassName if your default class cannot do this
  resources:
    requests: { storage: 100Gi }
