# A barrier with one camera. docs/barrier.md says how to install it, and docs/watch.md what each key does.
budget: 96M

cameras:
  gate:
    source: rtsp://192.168.1.20/main
    user: admin
    password: {file: /run/credentials/thimble-watch.service/secrets_camera}
    plates: {}
    zones:
      lane:
        area: [[0.15, 0.35], [0.85, 0.35], [1, 1], [0, 1]]
        wait: 20

allow_list:
  file: allowed.csv
  forgive: 1

outputs:
  relay:
    command: [./open, "{text}"]
  home:
    mqtt: mqtt://homeassistant.local
    user: thimble
    password: {file: /run/credentials/thimble-watch.service/secrets_mqtt}

rules:
  - when: {allowed: true, zone: lane}
    to: relay

record:
  file: /var/lib/thimble/events.db
  keep_days: 14
  max_size: 500M

page:
  key: {file: /run/credentials/thimble-watch.service/secrets_page}
