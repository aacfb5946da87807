#!/bin/sh
exec node /app/node_modules/@fnexec/node-runtime/dist/bin/fetcher.js "$@"
