# What the chart installs by default. Name your image in an overlay: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crd.yaml
  - rbac.yaml
  - user-roles.yaml
  - priorityclass.yaml
  - config.yaml
  - deployment.yaml
  - service.yaml
