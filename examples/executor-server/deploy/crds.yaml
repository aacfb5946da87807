# Function, Environment and Package, for clusters without Fission. Where Fission is installed, keep
# its own. These check only the types of common fields and keep every other field; the executor
# validates the rest and reports it in the Function's status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functions.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names: { kind: Function, plural: functions, singular: function }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - name: Executor
          type: string
          jsonPath: .spec.InvokeStrategy.ExecutionStrategy.ExecutorType
        - name: Environment
          type: string
          jsonPath: .spec.environment.name
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                environment: { type: object, x-kubernetes-preserve-unknown-fields: true }
                package: { type: object, x-kubernetes-preserve-unknown-fields: true }
                InvokeStrategy: { type: object, x-kubernetes-preserve-unknown-fields: true }
                functionTimeout: { type: integer, description: Seconds that a request may take. }
                idletimeout: { type: integer, description: Seconds before an idle pod goes. }
                concurrency: { type: integer, description: The most pods from a pool. }
                requestsPerPod: { type: integer, description: Requests at once in one pod. }
                retainPods: { type: integer, description: Pods that stay when idle. }
                onceOnly: { type: boolean, description: A fresh pod for each request. }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names: { kind: Environment, plural: environments, singular: environment }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - name: Image
          type: string
          jsonPath: .spec.runtime.image
        - name: Pool
          type: integer
          jsonPath: .spec.poolsize
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [version, runtime]
              properties:
                version: { type: integer, minimum: 1, maximum: 3 }
                runtime:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [image]
                  properties:
                    image: { type: string }
                poolsize: { type: integer, description: Warm pods. Read at version 3. }
                terminationGracePeriod: { type: integer, description: Seconds to drain. }
                keeparchive: { type: boolean, description: Leaves a zip file packed. }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: packages.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names: { kind: Package, plural: packages, singular: package }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - name: Build
          type: string
          jsonPath: .status.buildstatus
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              # Without Fission nothing builds, so a Package is usable as it is.
              default: { buildstatus: none }
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                environment: { type: object, x-kubernetes-preserve-unknown-fields: true }
                source: { type: object, x-kubernetes-preserve-unknown-fields: true }
                deployment: { type: object, x-kubernetes-preserve-unknown-fields: true }
