# Optional: what the executor needs across the cluster in the tenancy mode `dynamic`. Bind it to the
# executor's ServiceAccount with a ClusterRoleBinding. Each tenant's namespace also needs role.yaml and
# a binding. For the mode `cluster`, add the rules of role.yaml here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fnexec-tenants
rules:
  - apiGroups: [fission.io]
    resources:
      [fissiontenants, functions, environments, packages, functionversions, functionaliases]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
