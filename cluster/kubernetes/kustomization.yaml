apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wdc
resources:
  - postgres.yaml
  - mlflow.yaml
  - rayjob.yaml
images:
  - name: wdc
    newName: registry.example.com/wdc # where you pushed cluster/Dockerfile's image
    newTag: 0.1.0
