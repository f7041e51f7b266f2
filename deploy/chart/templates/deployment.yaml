{{- $secret := .Values.tls.secretName -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "capacity-exporter.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "capacity-exporter.labels" (list . dict) | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "capacity-exporter.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "capacity-exporter.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- $annotations := .Values.podAnnotations | default dict | deepCopy }}
      {{- /* The exporter reads its files once, so a change must restart the pod. */}}
      {{- $_ := set $annotations "checksum/config" (include "capacity-exporter.configFiles" . | sha256sum) }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "capacity-exporter.serviceAccountName" . }}
      automountServiceAccountToken: true
      # The Service's variables would share the prefix of the exporter's settings, CAPACITY_EXPORTER_.
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- $affinity := .Values.affinity | default dict }}
      {{- $hasOwnSpread := or .Values.topologySpreadConstraints $affinity.podAffinity $affinity.podAntiAffinity }}
      {{- if and .Values.spreadReplicas (gt (int .Values.replicaCount) 1) (not $hasOwnSpread) }}
      # The spread over nodes is required, because on a full cluster a preference would put every replica on one node.
      topologySpreadConstraints:
        {{- range $key, $otherwise := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: {{ $otherwise }}
          # Neither a cordoned or lost node nor the pods of an old revision may keep a replica Pending.
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "capacity-exporter.selectorLabels" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName | default (include "capacity-exporter.ownPriorityClass" .) }}
      priorityClassName: {{ quote . }}
      {{- end }}
      containers:
        - name: exporter
          image: {{ include "capacity-exporter.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- with .Values.exporter }}
          args:
            - serve
            - --config=/etc/capacity-exporter/config.yaml
            {{- /* These are flags, so that no variable overrides them. The image has one for the address. */}}
            - --listen={{ contains ":" .host | ternary (printf "[%s]" .host) .host }}:{{ .port }}
            {{- if $secret }}
            - --tls-cert-file=/etc/capacity-exporter-tls/tls.crt
            - --tls-key-file=/etc/capacity-exporter-tls/tls.key
            {{- end }}
            {{- if $.Values.auth.enabled }}
            - --auth
            {{- if $.Values.auth.encryptedByMesh }}
            - --encrypted-by-mesh
            {{- else if not (or $secret (has .host (list "127.0.0.1" "::1"))) }}
            {{- fail "auth.enabled without TLS would have Prometheus send its token unencrypted. Set tls.secretName, or auth.encryptedByMesh if a service mesh encrypts the port" }}
            {{- end }}
            {{- end }}
            {{- range include "capacity-exporter.extraArgs" $ | fromYamlArray }}
            - {{ quote . }}
            {{- end }}
          {{- with .extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ .port }}
          {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http{{ if $secret }}, scheme: HTTPS{{ end }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http{{ if $secret }}, scheme: HTTPS{{ end }}}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http{{ if $secret }}, scheme: HTTPS{{ end }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/capacity-exporter, readOnly: true}
            {{- if $secret }}
            - {name: tls, mountPath: /etc/capacity-exporter-tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "capacity-exporter.fullname" . }}-config
        {{- with $secret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
