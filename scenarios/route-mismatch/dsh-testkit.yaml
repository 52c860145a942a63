schemaVersion: 1
name: route-mismatch
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
http:
  routes:
    - { id: health, path: /case-health, expect: { json: { version: $subject.packageVersion } } }
    - { id: metrics, path: /case-metrics }
