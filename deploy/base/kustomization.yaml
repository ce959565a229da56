apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
images:
  # Where you pushed the image that the Dockerfile builds.
  - name: mirrorplan
    newName: cache.example.com/mirrorplan
    newTag: 0.1.0
configMapGenerator:
  # Add mirrors.lock and any manifests that `paths` names.
  - name: mirrorplan
    files:
      - mirrors.toml
