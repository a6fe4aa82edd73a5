# Lets an `images` entry, here or in any overlay, reach the variables that name images.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
