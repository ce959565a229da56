apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      initContainers:
        - name: migrate
          image: registry.example.com/shop/migrate:1.4.0
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4.0
          # The program starts Jobs with this image, so no pod spec names it.
          args: ["--backup-image=registry.example.com/tools/backup:2.1"]
