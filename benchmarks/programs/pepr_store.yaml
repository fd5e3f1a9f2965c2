apiVersion: v1
kind: Namespace
metadata: {name: pepr-system}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: peprstores.pepr.dev}
spec:
  group: pepr.dev
  scope: Namespaced
  names: {kind: PeprStore, plural: peprstores}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
