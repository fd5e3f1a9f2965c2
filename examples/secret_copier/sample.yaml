apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels:
    example.com/wants-secrets: "true"
---
apiVersion: v1
kind: Secret
metadata:
  name: database
  namespace: platform
  labels:
    example.com/shared: "true"
stringData:
  password: not-a-real-one
