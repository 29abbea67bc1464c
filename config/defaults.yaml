# Every setting, at its default. Give a file like this with --config, and keep only the keys that
# you change. Flags override it.

# A name on the Hugging Face hub, or a folder. A relative folder is looked for beside this file.
model: nvidia/parakeet-ctc-0.6b
# auto, cpu, cuda or cuda:N
device: auto
# text, json, srt, vtt or ctm
format: text

# Threads for the network on the CPU. 0 takes every core.
threads: 0
# A batch is full at this many frames of 80 ms. More is faster up to a point, and takes more memory.
# 0 chooses for the device.
batch_frames: 0

# The silence after speech that ends a segment, from 100 to 10000. Less gives finals sooner, and
# cuts more sentences in two.
endpoint_ms: 500

# Each step encodes chunk_frames + right_frames, commits the chunk, and attends to left_frames of
# saved ones. A shorter chunk gives partials more often, at more work. Below 19 right frames, words
# begin to come out doubled.
file_window: {left_frames: 125, chunk_frames: 375, right_frames: 25}
live_window: {left_frames: 125, chunk_frames: 7, right_frames: 25}

# Beams are in nats. Wider is slower, and less likely to miss the best path.
search:
  # Tokens that cost this much more than the best are dropped.
  beam: 12
  # The most tokens that a channel keeps from one frame to the next.
  max_active: 64
  # Paths that cost this much more than the best are left out of the lattice.
  lattice_beam: 8
  # The most labels of a frame that are searched, and how much more than the best they may cost.
  shortlist: 16
  label_beam: 12
