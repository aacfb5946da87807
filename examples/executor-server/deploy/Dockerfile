# From the root of the repository:
#   docker build -f examples/executor-server/deploy/Dockerfile -t fnexec/executor-server:0.1.0 .
FROM node:24-slim AS build
WORKDIR /src
COPY . .
RUN npm ci --ignore-scripts && npx tsc -b examples/executor-server \
  && node examples/executor-server/deploy/stage.js /app

FROM node:24-slim
COPY --from=build /app /app
USER 10001:10001
EXPOSE 8888 8080
ENTRYPOINT ["node", "/app/dist/main.js"]
CMD ["--in-cluster"]
