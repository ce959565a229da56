apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata:
  name: ${CLUSTER_NAME}-control-plane
spec:
  replicas: ${CONTROL_PLANE_COUNT:=1}
  version: ${KUBERNETES_VERSION}
---
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: HelmChartProxy
metadata:
  name: cni
spec:
  chartName: tigera-operator
  version: ${CALICO_VERSION}
  valuesTemplate: |
    installation:
      registry: cache.example.com
      calicoNetwork:
        ipPools:{{ range .Cluster.spec.clusterNetwork.pods.cidrBlocks }}
        - cidr: {{ . }}{{ end }}
    tigeraOperator:
      registry: cache.example.com
    apiServer:
      enabled: false
---
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: HelmChartProxy
metadata:
  name: storage
spec:
  chartName: disk-driver
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-addons
data:
  proxy: |
    apiVersion: apps/v1
    kind: DaemonSet
    spec:
      template:
        spec:
          nodeSelector:
            kubernetes.io/os: windows
          containers:
            - image: acme/proxy:${KUBERNETES_VERSION/+/_}-windows
