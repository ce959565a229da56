# GitLab runs a job's script in a shell, so build the image with RUNTIME=docker.io/library/debian:bookworm-slim.
# Set CACHE_READ_AUTH to a Docker config.json that can only pull.
check-images:
  image:
    name: cache.example.com/mirrorplan:0.1.0
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - DOCKER_AUTH_CONFIG="$CACHE_READ_AUTH" mirrorplan check --report junit=images.xml
  artifacts:
    when: always
    reports:
      junit: images.xml
