# An archive of stereo calls, with the agent on the left. Put this file beside the folder `calls`.
inputs: ["calls/**/*.wav"]
channels: [agent, customer]
# People pause within sentences on the telephone.
endpoint_ms: 800
output:
  dir: transcripts
  formats: [text, json, ctm]
