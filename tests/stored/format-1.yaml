facts:
  order: {from: get, key: id, updated_by: [edit]}
tools:
  ship:
    requires_before: [{tool: get, same: [id], returned: result.ok, reset_by: edit}]
    checks: [{assert: order(args.id).ok && size(calls("get")) == 1}]
rules:
  - {type: budget, tool: pay, sum: args.n, max: 10, window: 36500d, scope: global}
  - {type: never_after, trigger: get, forbidden: post, same: [id]}
  - {type: after, trigger: get, then: ship}
