# A version of hello, at /fission-function/hello:hello-v1. Once it is loaded, its snapshot and its
# code cannot change. For the next release, copy this file and the code under a new name.
kind: ArchiveUploadSpec
name: hello-v1
include: [functions/releases/hello-v1.js]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: hello-v1
  namespace: default
spec:
  environment: { name: node, namespace: default }
  deployment: { type: url, url: "archive://hello-v1" }
---
apiVersion: fission.io/v1
kind: FunctionVersion
metadata:
  name: hello-v1
  namespace: default
spec:
  functionName: hello
  # A whole Function spec. Nothing is taken from the live Function.
  snapshot:
    environment: { name: node, namespace: default }
    package:
      packageref: { name: hello-v1, namespace: default }
