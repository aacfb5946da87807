# poolmgr: the first call loads the code into a pod from the warm pool.
kind: ArchiveUploadSpec
name: hello
include: [functions/hello.js]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: hello
  namespace: default
spec:
  environment: { name: node, namespace: default }
  deployment: { type: url, url: "archive://hello" }
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: hello
  namespace: default
spec:
  environment: { name: node, namespace: default }
  package:
    packageref: { name: hello, namespace: default }
  InvokeStrategy:
    ExecutionStrategy: { ExecutorType: poolmgr }
