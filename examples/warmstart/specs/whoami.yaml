apiVersion: fission.io/v1
kind: Environment
metadata: { name: node }
spec:
  version: 3
  poolsize: 1
  terminationGracePeriod: 5
  runtime: { image: ghcr.io/fission/node-env }
---
kind: ArchiveUploadSpec
name: whoami
include: [functions/whoami.js]
---
apiVersion: fission.io/v1
kind: Package
metadata: { name: whoami }
spec:
  environment: { name: node, namespace: default }
  deployment: { type: url, url: "archive://whoami" }
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: plain
spec:
  environment: { name: node, namespace: default }
  package:
    packageref: { name: whoami, namespace: default }
  InvokeStrategy:
    ExecutionStrategy: { ExecutorType: newdeploy, MinScale: 0, MaxScale: 3 }
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: eager
  annotations: { fnexec/executor-type: warmstart }
spec:
  environment: { name: node, namespace: default }
  package:
    packageref: { name: whoami, namespace: default }
  InvokeStrategy:
    ExecutionStrategy: { ExecutorType: newdeploy, MinScale: 0, MaxScale: 3 }
