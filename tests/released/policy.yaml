# One rule of every kind that keeps state. The windows are long enough never to pass.
facts:
  order: {from: get_order, key: id, updated_by: [edit_order]}
  cart: {from: get_cart, reset_by: add_item}
tools:
  ship:
    checks: [{id: paid, assert: args.n <= order(args.id).n, fix: {n: order(args.id).n}}]
  checkout:
    checks: [{id: filled, assert: cart().n > 0}]
  book:
    checks: [{id: shown, assert: 'calls("search").exists(c, c.result.n == args.n)'}]
  tip:
    checks: [{id: purse, assert: 'sum(calls("tip").map(c, c.args.n)) + args.n <= 10'}]
  push:
    requires_before: [{id: tested, tool: test, same: [repo], reset_by: edit}]
  close:
    requires_before: [{id: verified, tool: verify, same: [id], returned: result.ok, window: 36500d}]
  refund:
    arguments: {n: {type: integer, max: 30, on_violation: suggest_clamp}}
rules:
  - {id: leak, type: never_after, trigger: read, forbidden: post, same: [path]}
  - {id: once, type: max_calls, tool: remove, max: 1, per: [path]}
  - {id: loop, type: max_calls, tool: ping, max: 1, per: ["*"]}
  - {id: spend, type: budget, tool: pay, sum: args.n, max: 10, window: 36500d, release_on_failure: true}
  - {id: daily, type: budget, tool: grant, sum: args.n, max: 10, per: [to], window: 36500d, scope: global}
  - {id: logged, type: after, trigger: remove, then: log}
  - {id: greeted, type: require, tool: greet}
