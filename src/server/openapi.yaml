# The server's routes, which it gives as JSON at /openapi.json. tests/clients/with_openapi.py checks
# this against a running server.
openapi: 3.1.0
info:
  title: sayso
  version: set by the server
  description: >-
    Speech recognition. A route that answers with status 101 is a websocket, whose messages are in
    docs/protocol.md and docs/clients.md. Objects may get more fields.
security: [{key: []}]

paths:
  /v1/audio/transcriptions:
    post:
      summary: Transcribes a file, as OpenAI does
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              description: The options for text, layout and speakers are further fields.
              required: [file]
              properties:
                file: {type: string, contentMediaType: application/octet-stream}
                model: {type: string}
                language: {type: string}
                response_format: {enum: [json, verbose_json, diarized_json, text, srt, vtt]}
                stream: {type: boolean}
                keywords[]: {type: array, items: {type: string}}
                timestamp_granularities[]: {type: array, items: {enum: [word, segment]}}
                known_speaker_names[]: {type: array, items: {type: string}}
                known_speaker_references[]: {type: array, items: {type: string}}
      responses:
        "200":
          description: The transcript
          headers:
            sayso-model: {description: The model that was used, required: true, schema: {type: string}}
          content:
            application/json:
              schema:
                type: object
                required: [text, model, usage]
                properties:
                  text: {type: string}
                  model: {type: string}
                  usage: {type: object, required: [type, seconds]}
                  language: {type: string}
                  duration: {type: number}
                  segments: {type: array, items: {type: object, required: [id, start, end, text]}}
                  words: {type: array, items: {$ref: "#/components/schemas/Word"}}
            text/plain: &text {schema: {type: string}}
            text/vtt: *text
            text/event-stream: *text
        default: &openai_error {$ref: "#/components/responses/OpenAiError"}

  /v1/models:
    get:
      summary: Lists the names that a request may give as its model
      responses:
        "200":
          description: The models, and then the language models and grammars
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties:
                  data: {type: array, items: {$ref: "#/components/schemas/Model"}}
        default: *openai_error

  /v1/models/{name}:
    get:
      summary: Tells which model a name chooses
      parameters: [&name {name: name, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: Any name has an answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        default: *openai_error

  /v1/realtime:
    get:
      summary: Transcribes live audio, as OpenAI's Realtime API does
      parameters: [&model {name: model, in: query, schema: {type: string}}]
      responses:
        "101": &websocket {description: A websocket}
        default: *openai_error

  /v1/realtime/client_secrets:
    post:
      summary: Mints a token, as OpenAI does
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                expires_after:
                  type: object
                  properties:
                    seconds: {type: integer, minimum: 1, maximum: 86400, default: 600}
                session: {type: object}
      responses:
        "200":
          description: The token, and the session that it begins
          content:
            application/json:
              schema:
                type: object
                required: [value, expires_at, session]
                properties: {value: {type: string}, expires_at: {type: integer}, session: {type: object}}
        default: *openai_error

  /v1/listen:
    parameters:
      - *model
      - &language {name: language, in: query, schema: {type: string}}
      - &encoding {name: encoding, in: query, schema: {enum: [linear16, linear32, mulaw, alaw, flac, opus, ogg-opus]}}
      - &rate {name: sample_rate, in: query, schema: {type: integer, minimum: 8000, maximum: 192000}}
    get:
      summary: Transcribes live audio, as Deepgram does
      responses:
        "101": *websocket
        default: &deepgram_error {$ref: "#/components/responses/DeepgramError"}
    post:
      summary: Transcribes a file, as Deepgram does
      requestBody: {required: true, content: {"*/*": {}}}
      responses:
        "200":
          description: The transcript of each channel
          content:
            application/json:
              schema:
                type: object
                required: [metadata, results]
                properties:
                  metadata: {type: object, required: [request_id, duration, channels, models]}
                  results:
                    type: object
                    required: [channels]
                    properties:
                      channels: {type: array, items: {$ref: "#/components/schemas/DeepgramChannel"}}
        default: *deepgram_error

  /v2/listen:
    get:
      summary: Reports turns, as Deepgram's Flux does
      parameters:
        - *model
        - *encoding
        - *rate
        - {name: eot_threshold, in: query, schema: {type: number, minimum: 0.5, maximum: 1}}
        - {name: eager_eot_threshold, in: query, schema: {type: number, minimum: 0.3, maximum: 1}}
        - {name: eot_timeout_ms, in: query, schema: {type: integer, minimum: 500, maximum: 60000}}
      responses:
        "101": *websocket
        default: *deepgram_error

  /v1/auth/grant:
    post:
      summary: Mints a token, as Deepgram does
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ttl_seconds: {type: number, minimum: 1, maximum: 86400, default: 30}
      responses:
        "200":
          description: The token
          content:
            application/json:
              schema:
                type: object
                required: [access_token, expires_in]
                properties: {access_token: {type: string}, expires_in: {type: integer}}
        default: *deepgram_error

  /vosk:
    get:
      summary: Transcribes live audio, as Vosk's server does
      security: [{key: []}, {key_in_query: []}]
      parameters: [*model, *language, *rate]
      responses:
        "101": *websocket
        default: &error {$ref: "#/components/responses/Error"}

  /v1/stream:
    get:
      summary: Transcribes live audio
      description: Most refusals, and that of a key too, come as the websocket's first message.
      parameters:
        - *model
        - *language
        - *rate
        - {name: encoding, in: query, schema: {enum: [s16le, f32le, mulaw, alaw]}}
        - {name: partials, in: query, schema: {type: boolean, default: true}}
        - {name: room, in: query, schema: {type: string}}
        - {name: recording, in: query, schema: {type: string}}
        - {name: offset, in: query, schema: {type: number, minimum: 0, default: 0}}
        - {name: speaker_offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - &heartbeat {name: heartbeat, in: query, schema: {type: boolean, default: false}}
      responses:
        "101": *websocket
        default: *error

  /v1/rooms/{name}:
    get:
      summary: Follows a room's speaker
      description: A key is refused in the websocket's first message. With public_rooms, none is needed.
      parameters:
        - *name
        - {name: talk, in: query, schema: {type: string}}
        - {name: after, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: history, in: query, schema: {type: boolean, default: true}}
        - *heartbeat
      responses:
        "101": *websocket
        default: *error

  /v1/rooms/{name}/transcript:
    parameters: [*name]
    get:
      summary: Gives a room's talk so far
      description: With public_rooms, no key is needed.
      parameters:
        - {name: format, in: query, schema: {enum: [text, json, srt, vtt, ctm, markdown, tsv, rttm], default: text}}
      responses:
        "200":
          description: The file that the command line would write
          content:
            text/plain: *text
            text/vtt: *text
            application/json: {schema: {type: object, required: [audio, duration, text, segments]}}
        default: *error
    delete:
      summary: Deletes a room's talk, also from its viewers' screens
      responses:
        "204": {description: The room is empty}
        default: *error

  /v1/rooms/{name}/corrections:
    post:
      summary: Replaces the words of a final, or names a speaker
      parameters: [*name]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [recording]
              oneOf: [{required: [start, words]}, {required: [speaker, name]}]
              properties:
                recording: {type: string, description: What the speaker's streams were opened with}
                start: {type: number, description: The start of the final}
                words: {type: array, items: {allOf: [{$ref: "#/components/schemas/Word"}, {required: [confidence]}]}}
                speaker: {type: string, description: A label such as S1}
                name: {type: string, maxLength: 64}
      responses:
        "200":
          description: Whether the room holds that final or recording
          content:
            application/json:
              schema: {type: object, required: [found], properties: {found: {type: boolean}}}
        default: *error

  /v1/subtitles:
    post:
      summary: Writes finals as subtitles
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [format, duration, segments]
              properties:
                format: {enum: [srt, vtt, text]}
                duration: {type: number}
                segments: {type: array, items: {type: object, description: A final as it came}}
      responses:
        "200": {description: The file, content: {text/plain: *text}}
        default: *error

  /v1/tokens:
    post:
      summary: Mints a short-lived token, which stands in for the key
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ttl_seconds: {type: integer, minimum: 1, maximum: 86400, default: 60}
                watch: {type: string, description: The token may then only watch this room.}
      responses:
        "200":
          description: The token, and its end in seconds since 1970
          content:
            application/json:
              schema:
                type: object
                required: [token, expires_at]
                properties: {token: {type: string}, expires_at: {type: integer}}
        default: *error

  /metrics:
    get:
      summary: Metrics for Prometheus
      responses:
        "200": {description: The metrics, content: {application/openmetrics-text: *text}}
        default: *error

  /healthz:
    get:
      summary: Whether the process runs
      security: []
      responses:
        "200": {description: It runs, content: {text/plain: *text}}

  /readyz:
    get:
      summary: Whether it takes new streams
      security: []
      responses:
        "200": {description: It does, content: {text/plain: *text}}
        "503": {description: It is stopping, content: {text/plain: *text}}

  /openapi.json:
    get:
      summary: This description
      security: []
      responses:
        "200": {description: The description, content: {application/json: {schema: {type: object}}}}

  /:
    get:
      summary: The caption page
      security: []
      responses:
        "200": {description: The page, content: {text/html: *text}}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: An API key or a token. A server without keys needs none.}
    key_in_query: {type: apiKey, in: query, name: key}

  responses:
    Error:
      description: A refusal
      content:
        application/json:
          schema:
            type: object
            required: [type, code, message]
            properties:
              type: {const: error}
              code: {$ref: "#/components/schemas/Code"}
              message: {type: string}
    OpenAiError:
      description: A refusal in OpenAI's shape
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [message, type, code]
                properties:
                  code: {$ref: "#/components/schemas/Code"}
    DeepgramError:
      description: A refusal in Deepgram's shape, whose code is in capitals
      content:
        application/json:
          schema: {type: object, required: [err_code, err_msg, request_id]}

  schemas:
    Code:
      type: string
      description: >-
        unauthorized (401), forbidden and forbidden_origin (403), idle (408), too_large (413), key_limit (429),
        internal (500), overloaded and shutting_down (503). Any other has status 400.
    Model:
      type: object
      required: [id, object, model, languages]
      properties:
        id: {type: string}
        model: {type: string, description: The acoustic model that this name chooses}
        languages: {type: array, items: {type: string}}
    Word:
      type: object
      required: [word, start, end]
      properties: {word: {type: string}, start: {type: number}, end: {type: number}}
    DeepgramChannel:
      type: object
      required: [alternatives]
      properties:
        alternatives:
          type: array
          items:
            type: object
            required: [transcript, confidence, words]
            properties:
              words: {type: array, items: {$ref: "#/components/schemas/Word"}}
