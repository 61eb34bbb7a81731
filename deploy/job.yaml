# One shard a pod. kubernetes.sh fills in the name, the image and the number of shards.
apiVersion: batch/v1
kind: Job
metadata:
  name: ${NAME}
spec:
  completionMode: Indexed
  completions: ${SHARDS}
  parallelism: ${SHARDS}
  # A shard that is run again has missed its start. The limit is per index, since a Job that fails
  # as a whole deletes its other pods, and their results with them.
  backoffLimitPerIndex: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      # Deleting the Job ends the load at once.
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              job-name: ${NAME}
      containers:
        # kubernetes.sh finds the container by this name.
        - name: shard
          image: ${IMAGE}
          workingDir: /work
          # Whatever the shard's verdict, the pod stays for an hour so that its results can be fetched.
          command:
            - sh
            - -c
            - |
              mkdir shards profile
              tar -xzf bundle/bundle.tgz -C profile &&
                (cd profile && sh shard.sh --out "../shards/$JOB_COMPLETION_INDEX")
              touch ended
              sleep 3600
          env:
            - name: TICKSWARM_SHARDS
              value: "${SHARDS}"
          # For the profile's env:NAME values.
          envFrom:
            - secretRef:
                name: tickswarm-environment
                optional: true
          readinessProbe:
            exec:
              command: [test, -e, /work/ended]
            periodSeconds: 5
          resources:
            requests:
              cpu: "2"
              memory: 1Gi
            # No CPU limit: a throttled pod is frozen for part of every 100 ms, and sends late.
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: work
              mountPath: /work
            - name: bundle
              mountPath: /work/bundle
              readOnly: true
      volumes:
        - name: work
          emptyDir: {}
        - name: bundle
          secret:
            secretName: ${NAME}
