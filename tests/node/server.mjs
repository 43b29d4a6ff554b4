// A server on the official TypeScript SDK. `/mcp` redirects to it, and `/private` asks for a sign-in.
// usage: node server.mjs --port N

import { randomUUID } from "node:crypto";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";
import { z } from "zod";

const port = Number(process.argv.at(-1));
const origin = `http://127.0.0.1:${port}`;
const refunds = [];

function refund({ amount }) {
  refunds.push(amount);
  return { content: [{ type: "text", text: `refunded ${refunds}` }] };
}

function newServer() {
  const capabilities = { tasks: { requests: { tools: { call: {} } } } };
  const server = new McpServer({ name: "shop", version: "1" }, { capabilities, taskStore: new InMemoryTaskStore() });
  const inputSchema = { amount: z.number() };
  server.registerTool("refund", { inputSchema }, refund);
  server.experimental.tasks.registerToolTask(
    "refund_later",
    { inputSchema },
    {
      async createTask(args, { taskStore }) {
        const task = await taskStore.createTask({ pollInterval: 10 });
        await taskStore.storeTaskResult(task.taskId, "completed", refund(args));
        return { task };
      },
      getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
      getTaskResult: (_, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
    },
  );
  return server;
}

const sessions = new Map();

async function serve(request, response) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await newServer().connect(transport);
  }
  await transport.handleRequest(request, response);
}

const provider = new DemoInMemoryAuthProvider();
const resourceServerUrl = new URL(`${origin}/private`);
const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resourceServerUrl);
express()
  .use(mcpAuthRouter({ provider, issuerUrl: new URL(origin), resourceServerUrl }))
  .all("/private", requireBearerAuth({ verifier: provider, resourceMetadataUrl }), serve)
  .all("/mcp", (_, response) => response.redirect(307, `${origin}/mounted/mcp`))
  .all("/mounted/mcp", serve)
  .listen(port, "127.0.0.1");
