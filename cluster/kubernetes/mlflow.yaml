# The tracking server. It has no login, so only the sweep's pods and `kubectl port-forward` may reach it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  replicas: 1
  strategy: { type: Recreate } # its volume attaches to one node at a time
  selector:
    matchLabels: { app: mlflow }
  template:
    metadata:
      labels: { app: mlflow }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # the Service would set MLFLOW_PORT, which MLflow reads as its own option
      securityContext: { runAsNonRoot: true, fsGroup: 1000 }
      containers:
        - name: mlflow
          image: wdc
          command:
            - mlflow
            - server
            - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
            - --artifacts-destination=/artifacts
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
          env:
            - { name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false" }
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: postgres, key: password }
          ports:
            - containerPort: 5000
          readinessProbe:
            httpGet: { path: /health, port: 5000 }
          resources:
            requests: { cpu: 500m, memory: 2Gi }
          volumeMounts:
            - { name: artifacts, mountPath: /artifacts }
      volumes:
        - name: artifacts
          persistentVolumeClaim: { claimName: mlflow-artifacts }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mlflow-artifacts
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 100Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: { app: mlflow }
  ports:
    - port: 5000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow
spec:
  podSelector:
    matchLabels: { app: mlflow }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: wdc }
