# The kinds that the executor reads, for clusters without Fission. Where Fission is installed, keep
# its own CRDs. These check only the types of common fields, and keep every other field. The executor
# validates the rest, and reports a problem in the Function's status.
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
        - name: Warm
          type: integer
          jsonPath: .status.provisionedReady
          priority: 1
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
              properties:
                provisionedReady: { type: integer, description: Pods that are being kept warm. }
                provisionedTarget: { type: integer, description: Pods that should be warm now. }
                provisionedSpecTarget: { type: integer, description: The target in the spec. }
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
                env:
                  type: array
                  description: Variables, written as for a container.
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                envFrom:
                  type: array
                  description: Secrets and ConfigMaps whose keys become variables.
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                secrets:
                  type: array
                  description: Secrets whose keys become files.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      mountPath: { type: string, description: A folder under /secrets. }
                configmaps:
                  type: array
                  description: ConfigMaps whose keys become files.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      mountPath: { type: string, description: A folder under /configs. }
                state:
                  type: object
                  description: Gives the function a token for Fission's state service.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    keyspace: { type: string, description: By default the function's name. }
                provisionedConcurrency:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    target: { type: integer, description: Pods that are kept loaded. }
                    windows:
                      type: array
                      description: Spans of time in which another target applies.
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: { type: string }
                          start: { type: string, description: A cron expression. }
                          duration: { type: string, description: Such as 90m or 8h. }
                          target: { type: integer }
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
                deployment:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    oci:
                      type: object
                      description: The code, as an image in a registry.
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        image: { type: string }
                        digest: { type: string, description: Pins the image's content. }
                        subPath: { type: string, description: The folder that holds the code. }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functionversions.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names: { kind: FunctionVersion, plural: functionversions, singular: functionversion }
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Function
          type: string
          jsonPath: .spec.functionName
        - name: Generation
          type: integer
          jsonPath: .spec.functionGeneration
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [functionName, functionUID, functionGeneration, snapshot]
              properties:
                functionName: { type: string }
                functionUID: { type: string, description: The Function's metadata.uid. }
                functionGeneration:
                  type: integer
                  minimum: 1
                  description: The Function's metadata.generation when the snapshot was taken.
                snapshot:
                  type: object
                  description: A Function's spec. The Package that it names must not change.
                  x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functionaliases.fission.io
spec:
  group: fission.io
  scope: Namespaced
  names: { kind: FunctionAlias, plural: functionaliases, singular: functionalias }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - name: Function
          type: string
          jsonPath: .spec.functionName
        - name: Version
          type: string
          jsonPath: .spec.version
        - name: Weight
          type: integer
          jsonPath: .spec.weight
        - name: Secondary
          type: string
          jsonPath: .spec.secondaryVersion
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [functionName]
              properties:
                functionName: { type: string }
                version: { type: string, description: The name of a FunctionVersion. }
                secondaryVersion: { type: string, description: Gets the rest of the calls. }
                weight:
                  type: integer
                  minimum: 0
                  maximum: 100
                  description: The percentage of calls that go to `version`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fissiontenants.fission.io
spec:
  group: fission.io
  scope: Cluster
  names: { kind: FissionTenant, plural: fissiontenants, singular: fissiontenant }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - name: Namespace
          type: string
          jsonPath: .spec.namespace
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
              required: [namespace]
              properties:
                namespace:
                  type: string
                  minLength: 1
                  maxLength: 63
                  description: The namespace to serve, unless the tenancy mode is static.
