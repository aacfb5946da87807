# Callers of /fission-function/hello:prod get the version that this alias names. To roll back,
# change hello-v2 to hello-v1 and save. For a canary, add `secondaryVersion: hello-v1` and `weight: 90`.
apiVersion: fission.io/v1
kind: FunctionAlias
metadata:
  name: prod
  namespace: default
spec:
  functionName: hello
  version: hello-v2
