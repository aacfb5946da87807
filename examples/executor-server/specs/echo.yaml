# container: any image that serves HTTP. The embedded cluster runs `node` images as processes, and
# tells each its port in PORT.
apiVersion: fission.io/v1
kind: Function
metadata:
  name: echo
  namespace: default
spec:
  environment: { namespace: "" }
  package:
    packageref: { namespace: "" }
  InvokeStrategy:
    ExecutionStrategy: { ExecutorType: container, MinScale: 0, MaxScale: 3 }
  podspec:
    containers:
      - name: echo
        image: node:24-slim
        ports: [{ containerPort: 8080 }]
        command:
          - node
          - --eval
          - |
            require("node:http")
              .createServer((request, response) => {
                response.write(`${request.method} ${request.url}\n`);
                request.pipe(response);
              })
              .listen(process.env.PORT ?? 8080, process.env.HOST);
