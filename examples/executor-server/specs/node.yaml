apiVersion: fission.io/v1
kind: Environment
metadata:
  name: node
  namespace: default
spec:
  version: 3
  poolsize: 2
  runtime:
    image: ghcr.io/fission/node-env
