# One measurement from four pods. It needs the image that the Dockerfile builds, and a ReadWriteMany claim.
#
#   sed "s/START_TIME/$(date -u -d '+3 minutes' +%Y-%m-%dT%H:%M:%SZ)/" kubernetes.yaml | kubectl create -f -
#
# When the job is complete, wherever the claim is mounted: tailmark merge /results/START_TIME --output result.json
apiVersion: batch/v1
kind: Job
metadata:
  name: tailmark
spec:
  completionMode: Indexed
  # These two and the N of --shard auto/N are one number.
  completions: 4
  parallelism: 4
  # A pod that was started again would have missed its time, and the others should go on without it.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels:
        app: tailmark
    spec:
      restartPolicy: Never
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: tailmark
      containers:
        - name: shard
          image: tailmark
          args:
            - run
            - --shard=auto/4
            - --start-at=START_TIME
            - --url=http://vllm:8000
            - --rate=2000
            - --output=/results/START_TIME/shard-{shard}.json
          # No limit on CPU: a throttled client is a late one.
          resources:
            requests:
              cpu: "2"
              memory: 1Gi
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: tailmark-results
