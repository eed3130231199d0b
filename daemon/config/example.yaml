# A titerwatch config. `titerwatch check THIS_FILE` lists its mistakes, and `titerwatch run THIS_FILE` runs it.
# After a change, `titerwatch reload THIS_FILE`. Relative paths start at this file.

# The journal and a copy of every model used. Keep it on a local disk, and back it up.
state: ./state
# retention: {raw_days: 90, days: 730}  # how long raw spectra and results are kept; default: for ever

sources:
  probe:                          # your name for the instrument
    driver: folder                # or ocean, line, stream or camera, each with keys of its own
    path: ./incoming              # read with its subfolders, and never changed
    # pattern: ["*.wdf"]          # default: every file that is not hidden or temporary
    # quiet_seconds: 2            # how long a file that is written in place must stay unchanged
    # time_zone: Europe/Berlin    # for times in files that state none; default: this computer's
    # date_order: dmy             # or mdy; needed for dates such as 4/12/2023
    # decimal: comma              # or point; needed only where 1,234 is ambiguous
    # dilution: 10                # what samples are diluted by; default: as in training
    # names: "{batch}_{sample}"   # the parts of a file's name
    # plate_map: ./map.csv        # each well's sample, role or dilution
    # metadata: {region: edge}    # columns for spectra whose files lack them
    # standard: {name: "polystyrene*", spectrum: ./ps.wdf, every_hours: 24}  # a scheduled check of the instrument
    # optics: {attenuation: 3.4}  # a SLIM camera's, where they differ from the model's

monitors:
  line:                           # your name for what is measured
    sources: [probe]              # for a model of two instruments: {raman: probe, absorbance: plates}
    model: titer.onnx             # from `titerwatch train`
    # analytes: {titer: TCID50/mL}  # with no model yet, give these in its place: the monitor then collects spectra
    # For an ELISA, `assay: {curve: 4pl}` takes the place of the model: each plate is read off its own standards.
    # limits:                     # specification limits, by analyte, in the model's unit
    #   titer: {low: 400000, high: 600000}
    # drift: {false_alarms: 1, baseline: 100}  # bearable in a month; good readings to learn from. Or `drift: false`
    # controls: {name: "QC*", low: 450000, high: 550000}  # what a plate's control wells must read
    # pair_seconds: 600           # two instruments: how long a spectrum waits for its partner
    # alarm_classes: [spoiled]    # a classifier: the classes that raise an alarm
    # specimen_spectra: 25        # specimens: this many spectra close one; default: a map file, or the pause below
    # specimen_seconds: 120       # specimens: a pause of this long closes one
    # smoothing: 9                # also give the average of so many readings, for display and feed control
    # prepare_update: true        # after each lab import, update the model and put that in shadow; a person promotes
    # silence_seconds: 600        # how long a silence is an alarm; default: five usual gaps, where readings are regular

# Lab values with no command, from a folder into which an analyser exports.
# lab:
#   folders: {analyser: {path: lab-exports}}

# Without outputs, the journal alone serves: see `titerwatch results`.
# outputs:
#   influxdb:
#     url: http://127.0.0.1:8086
#     database: pat
#     # username: titerwatch      # InfluxDB 1.x: the secret is this user's password. Later: a token, no username
#     # secret_env: INFLUX_SECRET # the name of an environment variable; or secret_file: a path
#   webhook: {secret_env: WEBHOOK_URL}  # told of alarms; `notify` does mail and chat, and `zeromq` publishes results

# For a control system.
# opcua: {port: 4840}            # our own OPC UA server
# plant:                         # or as a client of the control system's
#   url: opc.tcp://127.0.0.1:4841
#   read: {line/Batch: "ns=2;s=Batch", line/temperature: "ns=2;s=T"}
#   write: {line/Watchdog: "ns=2;s=Watchdog"}

# The live page, at http://127.0.0.1:8700.
web:
  port: 8700
