{{- range $number := until (int .Values.apps) }}
{{- $name := printf "app-%d" $number }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: default
data:
  LOG_LEVEL: info
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
    spec:
      containers:
      - name: server
        image: registry.example.com/{{ $name }}:1.0
        ports:
        - name: http
          containerPort: 8080
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {cpu: 500m, memory: 256Mi}
        env:
        - name: LOG_LEVEL
          valueFrom:
            configMapKeyRef: {name: {{ $name }}, key: LOG_LEVEL}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: default
spec:
  selector:
    app.kubernetes.io/name: {{ $name }}
  ports:
  - {name: http, port: 80, targetPort: http}
{{- end }}
