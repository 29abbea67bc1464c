# Every setting, at its default. Give a file like this with --config, and keep only the keys that
# you change. Flags override it.

# parakeet-ctc, parakeet-tdt, a name on the Hugging Face hub, or a folder. A relative folder is
# looked for beside this file. If this key is left out, readable and speakers take parakeet-tdt.
model: nvidia/parakeet-ctc-0.6b
# auto, cpu, cuda or cuda:N
device: auto
# Several in place of that, such as ["cuda:0", "cuda:1"]. Streams are shared out evenly.
devices: []
# text, json, srt, vtt, markdown, tsv, ctm or rttm
format: text
# The audio track, by its number from 1 or its language. Empty takes the recording's default.
track:

# Threads for the network on the CPU. 0 takes every core.
threads: 0
# A batch is full at this many frames of 80 ms. More is faster up to a point, and takes more memory.
# 0 chooses for the device.
batch_frames: 0
# Whether a GPU from Ada on takes the largest products in 8 bits. Without it they are bf16, which is
# slower and closer to the original model.
fp8: true

# A pause of this many milliseconds ends a segment, from 100 to 10000. A shorter one gives finals
# sooner, but cuts more sentences in two.
endpoint_ms: 500

# Longer speech is cut at the best boundary of a sentence or a clause, from 1000 to 30000. A lower
# limit gives the finals of somebody who never pauses sooner.
max_segment_ms: 30000

# Segments with a lower confidence are left out, from 0 to 1.
min_confidence: 0.0

# Whether live streams give turn_start and turn_end.
turns: false

# How long a turn stays open in a pause, from 0 to 1. With a higher value, fewer speakers are
# interrupted before they have finished, but each answer comes later.
turn_patience: 0.5

# Each step encodes chunk_frames + right_frames, commits the chunk, and attends to left_frames of
# saved ones. A shorter chunk gives partials more often, at more work. 19 right frames are a fifth
# less work live, and cost CTC little on clean speech; with fewer, words begin to come out doubled.
# A key that a window leaves out keeps the value that it has here.
file_window: {left_frames: 125, chunk_frames: 375, right_frames: 25}
live_window: {left_frames: 125, chunk_frames: 7, right_frames: 25}
# A live window also takes commit_frames: steps only give a partial until that many frames are due.
# It is 1 for CTC, and 25 for a transducer, which loses speech with fewer.

# While the device has time to spare, `listen` and `serve` give up to two more partials between two
# steps. Words then appear sooner, at up to three times the work. While a turn is awaited, a fast
# device gives six. No final changes.
extra_partials: true

# The language that is spoken, such as de. A transducer then keeps to its alphabet, and prefers it in
# short answers.
language:

# Whether words and segments get their speaker. A number of speakers up to 20, a bound on it, or a
# folder of voices turns this on too. docs/speakers.md describes them all.
speakers: false
num_speakers:
min_speakers:
max_speakers:
# A folder with a recording of each known speaker, which is named for them.
voices:
# Whether the words of everybody but the main speaker are left out.
main_speaker: false
# For a model that is not in the catalogue, the table from scripts/fit_voices.py.
voice_projection:

# Text for people. The next four follow it while they are empty. docs/text.md describes them all.
readable: false
numerals:
no_fillers:
sentences:
paragraphs:
# Whether "comma", "new line" and the like become punctuation.
dictation: false
# Any of card, phone, number, email and profanity, or all.
redact: []
# A file with `heard => written` on each line, or pairs such as {post gress: Postgres}.
replace:

# A subtitle has at most so many lines of so many characters, and stays for this long.
line_length: 42
lines: 2
min_cue_ms: 833
max_cue_ms: 7000
# The characters a second that viewers read. Less keeps subtitles on for longer.
reading_speed: 20
# Whether WebVTT has each word's time, and whether paragraphs begin with theirs.
word_times: false
timestamps: false

# Whether word errors are counted after English numerals and spellings have been normalised.
normalise: false

# What is known about the words. Paths are relative to this file. Only one of lm, grammar and graph
# may be given. phrases is a file, or a list such as [Siobhan, Kubernetes].
phrases:
lm:
grammar:
graph:
words:
# How many alternatives each segment lists in JSON, up to 100.
nbest: 0

# Costs and beams are in nats, which docs/terms.md explains. A token is one hypothesis of the search.
# A wider limit is slower, and less likely to miss the best path.
search:
  # Left empty, these suit what is searched:
  #
  #                open or lm   grammar   grammar, not rejecting   graph
  #   beam         16           24        60                       12
  #   max_active   64           256       512                      2000
  #   shortlist    16           128       128                      256
  #   label_beam   12           18        40                       16
  #
  # Tokens that cost this much more than the best are dropped.
  beam:
  # The most tokens that a channel keeps from one frame to the next: --beam-size. A transducer takes
  # up to 16, and by itself 1, or 4 with lm or nbest, or 8 with phrases.
  max_active:
  # The most labels of a frame that are searched, and how much more than the best they may cost.
  shortlist:
  label_beam:
  # Paths that cost this much more than the best are left out of the lattice: 8, or 14 with nbest.
  # 0 keeps only the best path, and confidences then mean nothing.
  lattice_beam:

  # How strongly phrases are preferred. A higher value finds those that are said less clearly, but also
  # writes more that were not said.
  phrase_bonus: 1.0

  # How much a language model counts against the sound, and what each word gains, without which the
  # model would favour fewer words. Raise them together.
  lm_weight: 0.15
  word_bonus: 0.8
  # The cost of a word that the language model lacks, and of each of its letters. Higher costs keep
  # the text to its vocabulary.
  unknown_word_cost: 3.0
  unknown_letter_cost: 0.1

  # How much a graph's weights count: 1 over Kaldi's acoustic scale.
  graph_weight: 0.25

  # Whether speech outside a grammar is no match, rather than the nearest sentence.
  reject: true
  # How much worse than the best labels a sentence may fit, with 0.5 more for each of its letters.
  # Raise search.beam and search.label_beam with it.
  rejection_cost: 5.0

  # Above 0, a transducer draws each label at random: from the top_k likeliest, up to 64, and of
  # those from the fewest that hold top_p of their probability.
  temperature: 0.0
  top_k: 64
  top_p: 1.0
  seed: 0

# For `sayso batch`: files, folders, globs, manifests and wav.scp files, relative to the job.
inputs: []
output:
  dir: out
  # For each input, beside results.jsonl: any of text, json, srt, vtt, markdown, tsv, ctm, rttm
  # and lattice.
  formats: []
# mix, split, or a label for each channel, such as [agent, customer].
channels: mix
# Whether a line of wav.scp that ends in | is run by the shell, in `batch`, `eval` and `bench`.
allow_commands: false
# A reference whose fit to its audio is below this, from 0 to 1, is marked as suspect.
min_fit: 0.6

serve:
  # Further models, such as [parakeet-tdt], which a request chooses by its `model`.
  models: []
  # An address that other machines can reach needs a key, or allow_unauthenticated.
  bind: 127.0.0.1:8750
  # With these two files in PEM, the server speaks HTTPS there.
  tls_certificate:
  tls_key:
  # Where to speak Wyoming, such as 127.0.0.1:10300. It has no keys, so an address that other
  # machines can reach needs wyoming_allow_remote.
  wyoming_bind:
  wyoming_allow_remote: false
  # Any of these, or the one in SAYSO_API_KEY, lets a client in.
  api_keys: []
  # So does a key with a name, which has its own metrics and may have limits, such as
  # {shop: {key: SECRET, max_streams: 10, max_uploads: 2}, screen: {key: OTHER, watch_only: true}}.
  keys: {}
  allow_unauthenticated: false
  # Other sites whose pages may connect, such as https://example.com.
  allowed_origins: []
  # Whether viewers of a room need no key.
  public_rooms: false

  # What a client may name in ?grammar= and ?lm=, such as {orders: orders.gram}.
  grammars: {}
  lms: {}

  # Where resumable streams wait for their clients, and rooms keep their talks. Replicas that share
  # it take up each other's.
  snapshot_dir:
  # How long a stream waits for its client to resume, in memory or in that folder.
  resume_timeout_ms: 60000
  # How long a room keeps its talk after the speaker has left, from 2000 on. This is six hours.
  room_lifetime_ms: 21600000
  # How much of a talk a room keeps. Beyond it the oldest finals go. This is about 20 hours.
  max_room_bytes: 16000000

  # 0 takes what a GPU has memory for, or 32 for each thread of a CPU.
  max_streams: 0
  max_viewers: 10000
  max_message_bytes: 1048576
  # Files that are being received or transcribed at once, and the size of each. They wait in TMPDIR,
  # as does up to that much of a stream that is sent faster than it is transcribed.
  max_uploads: 32
  max_upload_bytes: 500000000
  # For each stream, up to 20000.
  max_phrases: 2000
  # New streams are refused while results are later than this.
  max_delay_ms: 3000
  # A stream that sends nothing for this long is ended.
  idle_timeout_ms: 60000
  # A stream without speech for this long leaves the GPU's memory, until there is speech again.
  park_after_ms: 20000
  # How long streams have to end after SIGTERM.
  shutdown_timeout_ms: 25000
