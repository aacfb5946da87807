# A standalone install: kubectl apply -n NAMESPACE -k FOLDER. Without Fission, apply crds.yaml first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - role.yaml
  - executor.yaml
images:
  - name: fnexec/executor-server
    newName: fnexec/executor-server
    newTag: 0.1.0
