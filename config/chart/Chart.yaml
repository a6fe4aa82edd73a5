apiVersion: v2
name: marline
description: Cluster networking from Git, where nothing fails silently
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
