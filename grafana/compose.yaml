# InfluxDB 1.8 and Grafana, on loopback. This file is untested: see docs/connect/grafana.md.
# INFLUX_SECRET=… GRAFANA_PASSWORD=… docker compose up --detach
services:
  influxdb:
    image: influxdb:1.8
    restart: unless-stopped
    ports: ["127.0.0.1:8086:8086"]
    volumes: ["influxdb:/var/lib/influxdb"]
    environment:
      INFLUXDB_DB: pat
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_ADMIN_USER: titerwatch
      INFLUXDB_ADMIN_PASSWORD: ${INFLUX_SECRET:?choose a password}
  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./provisioning/alerting:/etc/grafana/provisioning/alerting:ro
      - ./datasources/influxdb1.yaml:/etc/grafana/provisioning/datasources/titerwatch.yaml:ro
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      # For alerts by mail. Each is taken from the environment, if it is set there.
      GF_SMTP_ENABLED:
      GF_SMTP_HOST:
      GF_SMTP_FROM_ADDRESS:
      INFLUX_URL: http://influxdb:8086
      INFLUX_DATABASE: pat
      INFLUX_USER: titerwatch
      INFLUX_SECRET: ${INFLUX_SECRET}
volumes:
  influxdb:
  grafana:
