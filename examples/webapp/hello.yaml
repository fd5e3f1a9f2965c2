apiVersion: example.com/v1
kind: WebApp
metadata:
  name: hello
spec:
  image: registry.example.com/web:1.0
  replicas: 2
  page: <h1>Hello</h1>
