# One of several replicas behind a proxy:
#
#   SAYSO_API_KEY=... sayso serve --config config/server.yaml
serve:
  bind: 0.0.0.0:8750
  # The audience of a room needs no key.
  public_rooms: true
  allowed_origins: [https://captions.example.com]
  # A client asks for this with ?grammar=digits.
  grammars: {digits: digits.gram}
  # Give every replica the same folder, so that a restart loses no stream.
  snapshot_dir: /var/lib/sayso/streams
