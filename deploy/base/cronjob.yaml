apiVersion: batch/v1
kind: CronJob
metadata:
  name: mirrorplan
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      # Later than --timeout, so that a slow run still prints its report.
      activeDeadlineSeconds: 3000
      # Requests are retried inside the run, and the next run finishes what this one could not.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: sync
              image: mirrorplan
              args:
                - sync
                - --config=/config/mirrors.toml
                - --timeout=45m
                - --log-format=json
                - --format=none
              env:
                - name: DOCKER_CONFIG
                  value: /credentials
              resources:
                requests:
                  cpu: 250m
                  memory: 128Mi
                limits:
                  memory: 512Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - name: config
                  mountPath: /config
                  readOnly: true
                - name: credentials
                  mountPath: /credentials
                  readOnly: true
                # A blob waits here when it goes to several registries, or in chunks.
                - name: spool
                  mountPath: /tmp
          volumes:
            - name: config
              configMap:
                name: mirrorplan
            # Of type kubernetes.io/dockerconfigjson, as `kubectl create secret docker-registry` makes it.
            - name: credentials
              secret:
                secretName: mirrorplan-credentials
                items:
                  - key: .dockerconfigjson
                    path: config.json
            - name: spool
              emptyDir: {}
