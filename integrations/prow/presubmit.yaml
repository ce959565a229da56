# Spyglass shows any junit*.xml under $ARTIFACTS. The job has no credentials, because a pull request
# controls its own mirrors.toml here.
presubmits:
  your-org/your-repo:
    - name: check-images
      decorate: true
      always_run: true
      spec:
        containers:
          - image: cache.example.com/mirrorplan:0.1.0
            command: [/usr/local/bin/mirrorplan]
            args: [check, --report=junit=/logs/artifacts/junit_images.xml]
