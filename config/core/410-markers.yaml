# These hold nothing. While workloads are applied in quick succession, the webhook writes to them and
# waits to see that on its watches, which then have every source from the same apply.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podrig-marker
  namespace: podrig-system
  labels: {app.kubernetes.io/part-of: podrig}
---
apiVersion: v1
kind: Secret
metadata:
  name: podrig-marker
  namespace: podrig-system
  labels: {app.kubernetes.io/part-of: podrig}
