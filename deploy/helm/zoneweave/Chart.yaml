apiVersion: v2
name: zoneweave
description: One seamless, persistent game world, with its zones, gateways, console and Redis.
type: application
version: 0.1.0
appVersion: 0.1.0
# The first Kubernetes release with the `sleep` preStop action, which needs no shell in the image.
kubeVersion: ">=1.30.0-0"
