# From the top of the repository:
#   docker build -f packages/node-runtime/Dockerfile -t node-env .
# The image runs the runtime, and serves as the fetcher's image too, through /fetcher.
FROM node:24-slim AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts \
  && npx tsc -b packages/node-runtime \
  && npm ci --ignore-scripts --omit=dev --workspace @fnexec/node-runtime \
  && mkdir /app \
  && cp -RL node_modules /app/node_modules

FROM node:24-slim
COPY --from=build /app /app
COPY --chmod=755 packages/node-runtime/fetcher.sh /fetcher
USER 1000:1000
EXPOSE 8888
ENTRYPOINT ["node", "/app/node_modules/@fnexec/node-runtime/dist/bin/runtime.js"]
