apiVersion: v2
name: rota
description: Gives Kubernetes nodes their OS reboots in turn
type: application
version: 0.0.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
home: https://github.com/rota/rota
keywords: [reboot, drain, nodes, flatcar]
