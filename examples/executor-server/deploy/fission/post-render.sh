#!/bin/sh
# A Helm post-renderer: reads the manifests of Fission's chart, and writes them with the executor
# swapped for the image that the first argument names. Needs kustomize or kubectl.
set -eu

image=${1:?usage: post-render.sh IMAGE < manifests.yaml}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/chart.yaml"
sed "s|image: .*|image: $image|" "$(dirname "$0")/executor-patch.yaml" >"$work/patch.yaml"
cat >"$work/kustomization.yaml" <<YAML
resources: [chart.yaml]
patches:
  - path: patch.yaml
YAML

if command -v kustomize >/dev/null; then kustomize build "$work"; else kubectl kustomize "$work"; fi
