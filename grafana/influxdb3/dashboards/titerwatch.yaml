apiVersion: 1
providers:
  - name: titerwatch
    folder: titerwatch
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
