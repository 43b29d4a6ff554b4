- name: thirds do not lock a budget
  policy: {rules: [{type: budget, tool: t, sum: args.n / 3, max: 1000}]}
  history: [{tool: t, args: {n: 1}}, {tool: t, args: {n: 100}}]
  sent: {n: 1}
  then: allow
- name: what is left is rounded to the type
  policy: {tools: {t: {arguments: {n: {type: integer}}}}, rules: [{type: budget, tool: t, sum: args.n, max: 10.5, on_violation: suggest_clamp}]}
  sent: {n: 50}
  then: {n: 10}
- name: two limits that differ in their maximum charge once
  policy: {rules: [{type: max_calls, tool: t, max: 2}, {type: max_calls, tool: t, max: 5}]}
  history: [t]
  then: allow
- name: a time in the future empties no window
  policy: {rules: [{type: max_calls, tool: t, max: 2, window: 1h}]}
  history: [{tool: t, time: "2098-01-01T00:00:00Z"}, {tool: t, time: "2099-01-01T00:00:00Z"}]
  then: deny
- name: an old call out of order has expired
  policy: {rules: [{type: max_calls, tool: t, max: 2, window: 1h}]}
  history: [{tool: t, time: "2099-01-01T00:00:00Z"}, {tool: t, time: "2001-01-01T00:00:00Z"}]
  then: allow
- name: an MCP result is opened
  policy: &failing {failed_when: 'type(result) == string && result.startsWith("Error")', tools: {t: {requires_before: [v]}}}
  history: [{tool: v, result: {content: [{type: text, text: "Error: no"}], isError: false, meta: null}}]
  then: deny
- {name: text blocks are joined, policy: *failing, history: [{tool: v, result: [{type: text, text: "Error: no"}]}], then: deny}
- name: a plan carries the repaired key
  policy: {tools: {t: {arguments: {id: {type: string}}, requires_before: [{tool: v, same: [id]}]}}}
  sent: {id: 42}
  then: deny
  expect: {next_calls: [{tool: v, args: {id: "42"}}]}
- name: a plan orders a reset first
  policy: {tools: {t: {requires_before: [{tool: test, reset_by: edit}, edit]}}}
  then: deny
  expect: {next_calls: [{tool: edit}, {tool: test}]}
- name: a plan takes the alternative that bars nothing
  policy: {tools: {t: {requires_before: [{tool: [a, b]}]}}, rules: [{type: never_after, trigger: a, forbidden: t}]}
  then: deny
  expect: {missing: [b], next_calls: [{tool: b}]}
- {name: no plan in a circle, policy: {tools: {t: {requires_before: [a]}, a: {requires_before: [t]}}}, then: deny, absent: next_calls}
- {name: no plan for a pattern, policy: {tools: {t: {requires_before: ["get_*"]}}}, then: deny, absent: next_calls}
- name: no plan past a fact that refuses
  policy: {facts: {o: {from: g}}, tools: {t: {requires_before: [v], checks: [{assert: o().open}]}}}
  history: [{tool: g, result: {open: false}}]
  then: deny
  absent: next_calls
- name: a fix that needs a fact asks for it
  policy: {facts: {o: {from: g}}, tools: {t: {checks: [{assert: has(args.n), fix: {n: o().n}}]}}}
  then: deny
  expect: {next_calls: [{tool: g}]}
- name: a look-up of an unknown record voids the others
  policy: {facts: {o: {from: g, key: id}}, tools: {t: {checks: [{assert: o(args.id).ok}]}}}
  history: [{tool: g, args: {id: 1}, result: {ok: true}}, {tool: g, result: {ok: false}}]
  sent: {id: 1}
  then: deny
- {name: an error wrapped by the Python SDK, policy: *failing, history: [{tool: v, result: {result: "Error: no"}}], then: deny}
- name: a record with a `content` list is no MCP result
  policy: {facts: {page: {from: g}}, tools: {t: {checks: [{assert: "!page().meta.locked"}]}}}
  history: [{tool: g, result: {content: [{type: heading, text: Notes}], meta: {locked: false}}}]
  then: allow
- name: a prerequisite from the far future proves nothing under a window
  policy: {tools: {t: {requires_before: [{tool: v, window: 1h}]}}}
  history: [{tool: v, time: "2099-01-01T00:00:00Z"}]
  then: deny
  expect: {next_calls: [{tool: v}]}
- name: nor does a fact
  policy: {facts: {o: {from: g, window: 1h}}, tools: {t: {checks: [{assert: o().ok}]}}}
  history: [{tool: g, result: {ok: true}, time: "2099-01-01T00:00:00Z"}]
  then: deny
- name: another spelling of a path escapes no limit
  policy: {rules: [{type: max_calls, tool: t, max: 2, per: [path]}]}
  history: [{tool: t, args: {path: /r/}}, {tool: t, args: {path: /x/../r}}]
  sent: {path: //r/.}
  then: deny
- name: nor a trigger
  policy: {rules: [{type: never_after, trigger: lock, forbidden: t, same: [path]}]}
  history: [{tool: lock, args: {path: /r/./a}}]
  sent: {path: /r/a/}
  then: deny
- name: nor a reset
  policy: {facts: {o: {from: g, key: path, reset_by: edit}}, tools: {t: {checks: [{assert: o(args.path).ok}]}}}
  history: [{tool: g, args: {path: /r}, result: {ok: true}}, {tool: edit, args: {path: /r/.}}]
  sent: {path: /r}
  then: deny
- name: another spelling of a path proves no prerequisite
  policy: {tools: {t: {requires_before: [{tool: v, same: [path]}]}}}
  history: [{tool: v, args: {path: /link/../r}}]
  sent: {path: /r}
  then: deny
- name: one known call settles `exists`
  policy: &searched
    failed_when: result.failed
    tools: {t: {checks: [{assert: 'calls("search").exists(c, c.result.n == args.n)'}]}}
  history: [{tool: search, result: {no_such_field: 1}}, {tool: search, result: {failed: false, n: 1}}]
  sent: {n: 1}
  then: allow
- name: an unknown outcome settles nothing
  policy: *searched
  history: [{tool: search, result: {n: 1}}, {tool: search, result: {failed: false, n: 2}}]
  sent: {n: 1}
  then: deny
