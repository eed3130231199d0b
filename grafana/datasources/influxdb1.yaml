# For InfluxDB 1.
apiVersion: 1
datasources:
  - name: titerwatch
    uid: titerwatch
    type: influxdb
    access: proxy
    url: $INFLUX_URL
    user: $INFLUX_USER
    jsonData:
      dbName: $INFLUX_DATABASE
      httpMode: POST
    secureJsonData:
      password: $INFLUX_SECRET
