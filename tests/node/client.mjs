// The official TypeScript client. It signs in if it must, refunds each amount, and prints what it was told.
// usage: node client.mjs URL TOOL AMOUNT…

import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, name, ...amounts] = process.argv.slice(2);
const saved = {};
// Nothing is ever sent there: the code is read from the redirect.
const redirectUrl = "http://127.0.0.1/signed-in";
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => (saved.verifier = verifier),
  redirectToAuthorization: (page) => (saved.page = page),
};

const client = new Client({ name: "test", version: "1" });
const newTransport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider });
try {
  await client.connect(newTransport());
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
  const consent = await fetch(saved.page, { redirect: "manual" });
  await newTransport().finishAuth(new URL(consent.headers.get("location")).searchParams.get("code"));
  await client.connect(newTransport());
}

await client.listTools();
const told = [];
for (const amount of amounts.map(Number)) {
  for await (const message of client.experimental.tasks.callToolStream({ name, arguments: { amount } })) {
    if (message.type === "result") told.push(message.result.content[0].text);
    if (message.type === "error") told.push(message.error.message);
  }
}
console.log(JSON.stringify({ told, resource: saved.page?.searchParams.get("resource") }));
await client.close();
