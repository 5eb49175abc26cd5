# One entry for each container.
services:
  web:
    image: podcast/web:2.3
    replicas: 1
    port: 8080
  worker:
    image: podcast/worker:2.3
    replicas: 1
    queue: transcode
  database:
    image: postgres:16
    replicas: 1
    volume: /var/lib/podcast
