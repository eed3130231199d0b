# For InfluxDB 2. Its bucket needs a mapping to this database name.
apiVersion: 1
datasources:
  - name: titerwatch
    uid: titerwatch
    type: influxdb
    access: proxy
    url: $INFLUX_URL
    jsonData:
      dbName: $INFLUX_DATABASE
      httpMode: POST
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Token $INFLUX_SECRET
