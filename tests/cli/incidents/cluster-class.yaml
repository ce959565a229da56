apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: shop
spec:
  topology:
    class: standard
    version: v1.24.3
    variables:
      - name: imageRepository
        value: k8s.gcr.io
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata:
  name: standard
spec:
  controlPlane:
    ref: {kind: KubeadmControlPlaneTemplate, name: standard}
  patches:
    - name: repository
      definitions:
        - selector:
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/imageRepository
              valueFrom: {variable: imageRepository}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlaneTemplate
metadata:
  name: standard
