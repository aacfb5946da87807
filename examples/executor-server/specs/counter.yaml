# newdeploy: a Deployment of its own, which the first call wakes from zero.
kind: ArchiveUploadSpec
name: counter
include: [functions/counter.js]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: counter
  namespace: default
spec:
  environment: { name: node, namespace: default }
  deployment: { type: url, url: "archive://counter" }
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: counter
  namespace: default
spec:
  environment: { name: node, namespace: default }
  package:
    packageref: { name: counter, namespace: default }
  InvokeStrategy:
    ExecutionStrategy: { ExecutorType: newdeploy, MinScale: 0, MaxScale: 3 }
