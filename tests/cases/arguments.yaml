# `arguments` or `entry` is the policy of the tool `t`. `then` is allow, deny (with no fix), or the fixed arguments.
- {name: a bound is exact, arguments: {n: {max: 30}}, sent: {n: 31}, then: deny, expect: {violations: [{constraint: "max: 30"}]}}
- {name: an enum keeps every digit, arguments: {n: {enum: [18446744073709551617]}}, sent: {n: 18446744073709551616}, then: deny}
- {name: clamp up past an open bound, arguments: {n: {type: integer, exclusiveMinimum: 0, on_violation: suggest_clamp}}, sent: {n: -4}, then: {n: 1}}
- {name: a tie is no clamp, arguments: {n: {multipleOf: 10, on_violation: suggest_clamp}}, sent: {n: 15}, then: deny}
- {name: clamp inside an optional, arguments: {n: {anyOf: [{type: integer, max: 9}, {type: "null"}], on_violation: suggest_clamp}}, sent: {n: "50"}, then: {n: 9}}
- name: consent stands on the field, not the branch
  entry: {schema: {properties: {n: {on_violation: suggest_clamp}}, if: {required: [vip]}, else: {properties: {n: {max: 5}}}}}
  sent: {n: 9}
  then: {n: 5}
- {name: a soft limit softens no hard one, arguments: {n: {allOf: [{max: 100}, {max: 30, on_violation: warn}]}}, sent: {n: 500}, then: deny}
- {name: a warned-of type stops nothing, arguments: {n: {allOf: [{type: number, on_violation: warn}, {max: 30}]}}, sent: {n: "50"}, then: deny}
- {name: text escapes no rule on items, arguments: {p: {items: {under: /w}}}, sent: {p: '["/etc/passwd"]'}, then: deny}
- {name: text escapes no rule on fields, arguments: {o: {properties: {p: {under: /w}}}}, sent: {o: '{"p": "/w/a"}'}, then: {o: {p: /w/a}}}
- {name: a number escapes no bound as text, arguments: {n: {anyOf: [{type: integer, max: 9}, {type: string}]}}, sent: {n: 50}, then: deny}
- {name: a path escapes nothing in a list, arguments: {p: {anyOf: [{type: string, under: /w}, {type: array}]}}, sent: {p: /etc/x}, then: deny}
- {name: a quoted number escapes nothing in a list, arguments: {n: {type: [integer, array], max: 9}}, sent: {n: "50"}, then: deny}
- {name: a member wins over a list, arguments: {p: {anyOf: [{enum: [all]}, {type: array}]}}, sent: {p: ALL}, then: {p: all}}
- {name: two readings are no fix, arguments: {n: {type: [integer, array]}}, sent: {n: "5"}, then: deny}
- {name: null as text, arguments: {tags: {type: [array, "null"]}}, sent: {tags: "null"}, then: {tags: null}}
- {name: two members are no fix, arguments: {e: {enum: [ab, AB]}}, sent: {e: Ab}, then: deny}
- {name: a flag keeps its case, arguments: {e: {enum: ["-l"]}}, sent: {e: "-L"}, then: deny}
- {name: a unit keeps its case, arguments: {e: {enum: [1m, 1h]}}, sent: {e: 1M}, then: deny}
- {name: a named tool's key is renamed without loss, arguments: {dry_run: {type: boolean}}, sent: {dryRun: true}, then: {dry_run: true}, expect: {lossless: true}}
- name: a pattern's key is only a guess
  policy: {tools: {"*": {arguments: {dry_run: {type: boolean}}}}}
  sent: {dryRun: true}
  then: {dry_run: true}
  expect: {lossless: false}
- {name: so is an expression's, entry: {checks: [{assert: args.dry_run}]}, sent: {dryRun: true}, then: {dry_run: true}, expect: {lossless: false}}
- {name: and so is unwrapping for one, entry: {checks: [{assert: args.n < 5}]}, sent: {input: {n: 1}}, then: {n: 1}, expect: {lossless: false}}
- {name: a near miss is a hint, arguments: {e: {enum: [day, month]}}, sent: {e: monthly}, then: deny, expect: {violations: [{hint: "Did you mean `month`?"}]}}
- {name: a rename meets its twin, arguments: {userId: {type: string}}, sent: {userId: a, user_id: b}, then: deny}
- {name: block outranks an inner mode, arguments: {o: {on_violation: block, properties: {n: {max: 1, on_violation: warn}}}}, sent: {o: {n: 2}}, then: deny}
- {name: block keeps its list whole, arguments: {l: {maxItems: 1, on_violation: suggest_truncate, items: {on_violation: block}}}, sent: {l: [1, 2]}, then: deny}
- {name: block forbids a computed fix, entry: {arguments: {n: {on_violation: block}}, checks: [{assert: args.n < 5, fix: {n: 4}}]}, sent: {n: 9}, then: deny}
- name: a computed fix deep in a recursive schema is found in time
  entry:
    schema: {properties: {tree: {$ref: "#/$defs/node"}}, $defs: {node: {properties: {next: {$ref: "#/$defs/node"}}}}}
    checks: [{assert: args.tree == args.wanted, fix: {tree: args.wanted}}]
  sent:
    tree: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: 1}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}
    wanted: &deep {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: {next: 2}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}
  then: {tree: *deep, wanted: *deep}
- {name: block guards a field that a computed fix would add, entry: {arguments: {o: {properties: {k: {on_violation: block}}}}, checks: [{assert: has(args.o.k), fix: {o: '{"k": 1}'}}]}, sent: {o: {n: 1}}, then: deny}
- {name: a path is never cut, arguments: {o: {on_violation: suggest_truncate, properties: {p: {under: /w, maxLength: 4}}}}, sent: {o: {p: /w/abc}}, then: deny}
- {name: remove the innermost optional field, arguments: {o: {on_violation: suggest_remove, properties: {n: {max: 1, required: true}}}}, sent: {o: {n: 2}, k: 1}, then: {k: 1}}
- {name: a relative path, arguments: {p: {under: /w}}, sent: {p: w/a}, then: deny}
- {name: dots beside a backslash, arguments: {p: {under: /w}}, sent: {p: '/w/..\etc'}, then: deny}
- {name: a star needs a label, arguments: {u: {hosts: ["*.b.com"]}}, sent: {u: "https://b.com"}, then: deny}
- {name: an odd host name, arguments: {u: {hosts: ["*.b.com"]}}, sent: {u: "https://e.com;.b.com"}, then: deny}
- {name: a backslash in a URL, arguments: {u: {hosts: [b.com]}}, sent: {u: 'https://b.com\@e.com'}, then: deny}
- {name: an expression declares its argument, entry: {checks: [{assert: "!has(args.force)"}]}, sent: {Force: true}, then: deny}
- name: also through a filter and a let
  entry: {let: {big: "args.items.filter(i, i.q > 0)"}, checks: [{assert: "big.all(j, !has(j.admin))"}]}
  sent: {items: [{q: 1, Admin: 1}]}
  then: deny
- name: two computed fixes are no fix
  entry: {checks: [{assert: args.a + args.b <= 10, fix: {a: 10 - args.b}}, {assert: args.a + args.b <= 10, fix: {b: 10 - args.a}}]}
  sent: {a: 8, b: 7}
  then: deny
- {name: computed fixes chain, entry: {checks: [{assert: args.n <= 50, fix: {n: 50}}, {assert: args.n <= 30, fix: {n: 30}}]}, sent: {n: 99}, then: {n: 30}}
- {name: an error is no warning, entry: {checks: [{assert: args.n > 1, on_violation: warn}]}, sent: {}, then: deny, expect: {violations: [{code: E_EVALUATION}]}}
- {name: arguments are an object for any tool, entry: {approval: false}, sent: '{"a": 1}', then: {a: 1}}
- {name: a schema that refers to itself, entry: {schema: {properties: {v: {$ref: "#/$defs/l"}}, $defs: {l: {type: array, items: {$ref: "#/$defs/l"}}}}}, sent: {v: 1}, then: deny}
- {name: a character beyond the basic plane, arguments: {s: {const: "🚲"}}, sent: {s: "🚲"}, then: allow}
