// Prints seeded tools as zod's generators emit them, each with calls that zod accepts.
// usage: node schemas.mjs GENERATOR SEED COUNT

import { z as zod3 } from "zod/v3";
import { z as zod4 } from "zod/v4";
import { zodToJsonSchema } from "zod-to-json-schema";

const GENERATORS = {
  "zod-4": [zod4, (type) => zod4.toJSONSchema(type, { io: "input" })],
  "zod-4-openapi": [zod4, (type) => zod4.toJSONSchema(type, { io: "input", target: "openapi-3.0" })],
  "zod-3": [zod3, (type) => zodToJsonSchema(type)],
  "zod-3-openapi": [zod3, (type) => zodToJsonSchema(type, { target: "openApi3" })],
};
const [z, emit] = GENERATORS[process.argv[2]];

let state = Number(process.argv[3]);
function random() {
  state = (state * 48271 + 1) % 2147483647;
  return state / 2147483647;
}
const pick = (choices) => choices[Math.floor(random() * choices.length)];
const several = (make) => Array.from({ length: pick([0, 1, 2, 3]) }, make);

// These invite a repair, in a field that is misread.
const KEYS = ["dryRun", "dry_run", "args", "input", "arguments", "max", "required", "nullable", "id", "ID"];
const VALUES = [null, "null", "5", 5, 5.5, "true", true, "", "ASC", "[1]", "{}", ["5"], {}];

const leaf = (type, ...values) => ({ type, make: () => pick(values) });
const leaves = () => [
  leaf(z.string(), "a", "5", "null", '{"a": 1}'),
  leaf(z.string().regex(/^(?!admin)\w+$/), "5", "user"),
  leaf(z.string().email(), "a@b.co"),
  leaf(z.string().url(), "https://a.test/a b"),
  leaf(z.string().datetime({ local: true }), "2026-01-01T10:00:00"),
  leaf(z.string().min(2).max(4), "🚲", "ab"),
  leaf(z.number().gt(0).lt(10), 0.1, 5),
  leaf(z.number().multipleOf(0.1), 0.3, 5),
  leaf(z.number().int(), 5, -1),
  leaf(z.boolean(), true, false),
  leaf(z.enum(["asc", "ASC", "-l", "-L"]), "asc", "ASC", "-L"),
  leaf(z.literal(5), 5),
  leaf(z.null(), null),
  leaf(z.any(), ...VALUES),
];

function field(depth) {
  const inner = () => field(depth + 1);
  const wrap = (typeOf, valueOf) => {
    const [a, b] = [inner(), inner()];
    return { type: typeOf(a.type, b.type), make: () => valueOf(a.make, b.make) };
  };
  const kinds = [
    () => wrap((a) => a.nullable(), (a) => pick([null, a()])),
    () => wrap((a) => z.array(a), several),
    () => wrap((a, b) => z.union([a, b]), (a, b) => pick([a, b])()),
    () => wrap((a, b) => z.tuple([a, b]), (a, b) => [a(), b()]),
    () => wrap((a) => z.record(z.string(), a), (a) => Object.fromEntries(several(() => [pick(KEYS), a()]))),
    () => object(depth + 1),
  ];
  const { type, make } = depth >= 3 || random() < 0.4 ? pick(leaves()) : pick(kinds)();
  return { type, make: () => (random() < 0.1 ? pick(VALUES) : make()) };
}

function object(depth) {
  const fields = Object.entries(Object.fromEntries([0, ...several(() => 0)].map(() => [pick(KEYS), field(depth)])));
  const shape = fields.map(([key, { type }]) => [key, pick([type, type.optional(), type.nullish()])]);
  const make = () => Object.fromEntries(fields.filter(() => random() < 0.9).map(([key, { make }]) => [key, make()]));
  // A lax object accepts a misspelt key by dropping it, and that is what a rename is there to mend.
  return { type: z.object(Object.fromEntries(shape)).strict(), make };
}

for (let count = Number(process.argv[4]); count > 0; count--) {
  const { type, make } = object(0);
  const accepted = Array.from({ length: 12 }, make).filter((args) => type.safeParse(args).success);
  console.log(JSON.stringify({ schema: emit(type), accepted }));
}
