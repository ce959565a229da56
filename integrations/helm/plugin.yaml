# A post-renderer for Helm 4. It runs the `mirrorplan` on the PATH, with the nearest mirrors.toml.
apiVersion: v1
type: postrenderer/v1
name: mirrorplan
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: mirrorplan
      args: [rewrite, --quiet, "-"]
