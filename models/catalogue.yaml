# The models that sayso is tested with. This file is built into the binary.
# A pinned revision keeps results the same when a publisher updates a model.
- name: nvidia/parakeet-ctc-0.6b
  revision: ad09ba1cc62743fbc9814de5d2016fca9096485a
  weights_sha256: a1f5b1d2bc66d4a812a1c8ea48a9aa8678f863e1bd3ecbec3c75abd720897fda
  licence: CC BY 4.0
  publisher: NVIDIA and Suno
  description: English, lower case, no punctuation
