# warmstart: the warm pool answers while the Deployment starts. Call it twice, and the pod changes.
apiVersion: fission.io/v1
kind: Function
metadata:
  name: eager-counter
  namespace: default
  annotations:
    fnexec/executor-type: warmstart
spec:
  environment: { name: node, namespace: default }
  package:
    packageref: { name: counter, namespace: default }
  InvokeStrategy:
    ExecutionStrategy: { ExecutorType: newdeploy, MinScale: 0, MaxScale: 3 }
