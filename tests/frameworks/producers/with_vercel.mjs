// The Vercel AI SDK, in the major version that the command line names.

import { writeFileSync } from "node:fs";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { z } from "zod";

const major = process.argv[2];
const ai = await import(major === "6" ? "ai6" : "ai");
const { createOpenAI } = await import(major === "6" ? "openai6" : "@ai-sdk/openai");

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
if (major !== "6") {
  const { OpenTelemetry } = await import("@ai-sdk/otel");
  ai.registerTelemetry(new OpenTelemetry());
}

const user = { role: "user", content: "Charge booking B7, s'il vous plaît" };
const tool = (fields, execute) => ai.tool({ inputSchema: z.object(fields), execute });
const options = {
  model: createOpenAI({ baseURL: process.env.MODEL_URL }).chat("m"),
  system: "You help guests.",
  messages: [user],
  stopWhen: ai.stepCountIs(5),
  tools: {
    find_booking: tool({ ref: z.string() }, async () => ({ total: 80.25, open: true, note: null })),
    check_card: tool({ card: z.string() }, async () => {
      throw new Error("bank is down");
    }),
    charge: tool({ ref: z.string(), amount: z.number(), receipt: z.boolean() }, async () => "charged"),
  },
};

function save(name, value) {
  const values = name.endsWith(".jsonl") ? value : [value];
  writeFileSync(`vercel_ai_${major}.${name}`, values.map((item) => JSON.stringify(item) + "\n").join(""));
}

const result = await ai.generateText({ ...options, experimental_telemetry: { isEnabled: true } });
save("messages.json", [user, ...(result.responseMessages ?? result.response.messages)]);
save("steps.json", result.steps);
save("result.json", result);
const otlp = JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans());
save("otlp.json", JSON.parse(new TextDecoder().decode(otlp)));

save("full_stream.jsonl", await Array.fromAsync(ai.streamText(options).fullStream));
save("ui_stream.jsonl", await Array.fromAsync(ai.streamText(options).toUIMessageStream()));
const states = await Array.fromAsync(ai.readUIMessageStream({ stream: ai.streamText(options).toUIMessageStream() }));
save("ui_messages.json", [{ id: "u", role: "user", parts: [{ type: "text", text: user.content }] }, states.at(-1)]);
