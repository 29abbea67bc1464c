# Subtitles for the repository's sample, in config/out:
#
#   sayso batch config/job.yaml
inputs: ["../samples/*.flac"]
output: {dir: out, formats: [json, srt]}
