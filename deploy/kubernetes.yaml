# Two replicas on a Redis of yours, for Kubernetes 1.30 or later. Build and push the image, name it
# below, and put the keys and the Redis URL in a Secret:
#
#   kubectl create secret generic pcaserve --from-file=api-keys --from-file=store
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pcaserve
spec:
  replicas: 2
  selector:
    matchLabels: {app: pcaserve}
  template:
    metadata:
      labels: {app: pcaserve}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45  # the pause below, and at most 37 s to stop
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pcaserve
          image: registry.example/pcaserve:latest
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: PCASERVE_API_KEYS_FILE, value: /etc/pcaserve/api-keys}
            - {name: PCASERVE_STORE_FILE, value: /etc/pcaserve/store}
            - {name: MPLCONFIGDIR, value: /tmp/matplotlib}
          resources:
            limits: {cpu: "2", memory: 4Gi}  # the defaults of --workers and --memory-mb
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 6
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # the Service takes a moment to stop sending to the pod
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/pcaserve, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: secrets, secret: {secretName: pcaserve}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: pcaserve
spec:
  selector: {app: pcaserve}
  ports:
    - {name: http, port: 8000, targetPort: http}
