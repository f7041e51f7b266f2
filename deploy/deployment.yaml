# Generated from deploy/chart by `make generate`. Do not edit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: capacity-exporter
  namespace: "capacity-exporter"
  labels:
    app.kubernetes.io/instance: capacity-exporter
    app.kubernetes.io/name: capacity-exporter
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: capacity-exporter
      app.kubernetes.io/instance: "capacity-exporter"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: capacity-exporter
        app.kubernetes.io/name: capacity-exporter
        app.kubernetes.io/version: 0.2.0
      annotations:
        checksum/config: 845c7011b2298f96679c5f5e4ff4ab933927be6a43f09d3ebcdceb990ef6e91a
    spec:
      serviceAccountName: capacity-exporter
      automountServiceAccountToken: true
      # The Service's variables would share the prefix of the exporter's settings, CAPACITY_EXPORTER_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: "capacity-exporter-1000000"
      containers:
        - name: exporter
          image: "capacity-exporter:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/capacity-exporter/config.yaml
            - --listen=0.0.0.0:9480
          ports:
            - name: http
              containerPort: 9480
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 768Mi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/capacity-exporter, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: capacity-exporter-config
