# The models that sayso is tested with. This file is built into the binary.
# A pinned revision keeps results the same when a publisher updates a model.
- name: nvidia/parakeet-ctc-0.6b
  short_name: parakeet-ctc
  revision: ad09ba1cc62743fbc9814de5d2016fca9096485a
  weights_sha256: a1f5b1d2bc66d4a812a1c8ea48a9aa8678f863e1bd3ecbec3c75abd720897fda
  licence: CC BY 4.0
  publisher: NVIDIA and Suno
  description: English, lower case, no punctuation
- name: nvidia/parakeet-tdt-0.6b-v3
  short_name: parakeet-tdt
  revision: 541d1f99c6b0c3cd0b11a95167540bb8edefd82b
  weights_sha256: 3a2026366188c8c68598edbbff92f8d11590a08e0ae2e6775544e7b07d6a5e11
  licence: CC BY 4.0
  publisher: NVIDIA
  description: 25 European languages, with capitals and punctuation
