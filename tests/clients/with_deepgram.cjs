// Deepgram's client for JavaScript. Its arguments are those that speech.py describes.

const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { DeepgramClient } = require("@deepgram/sdk");

const [address, apiKey, folder] = process.argv.slice(2);
const expected = JSON.parse(readFileSync(`${folder}/speech.json`, "utf8"));
const sentences = expected.segments.map((segment) => segment.text);
const raw = { encoding: "linear16", sample_rate: 16000 };

/** Returns the first two texts that `textOf` finds in the messages. */
async function twoTexts(connection, textOf) {
  connection.connect();
  await connection.waitForOpen();
  connection.sendMedia(readFileSync(`${folder}/speech.raw`));
  connection.sendCloseStream({ type: "CloseStream" });
  const texts = [];
  for await (const message of connection) {
    if (textOf(message) && texts.push(textOf(message)) === 2) break;
  }
  return texts;
}

async function main() {
  const client = new DeepgramClient({ apiKey, baseUrl: `http://${address}` });
  const file = readFileSync(`${folder}/speech.webm`);
  const { results } = await client.listen.v1.media.transcribeFile(file, { model: "nova-3" });
  assert.equal(results.channels[0].alternatives[0].transcript, expected.text);

  const live = await client.listen.v1.connect({ model: "nova-3", ...raw });
  const finalOf = (message) => message.is_final && message.channel.alternatives[0].transcript;
  assert.deepEqual(await twoTexts(live, finalOf), sentences);

  const { access_token: accessToken } = await client.auth.v1.tokens.grant();
  const browser = new DeepgramClient({ accessToken, baseUrl: `http://${address}` });
  const turns = await browser.listen.v2.connect({ model: "flux-general-en", ...raw });
  const turnOf = (message) => message.event === "EndOfTurn" && message.transcript;
  assert.deepEqual(await twoTexts(turns, turnOf), sentences);
}

main();
