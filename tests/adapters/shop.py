"""One shop's tools and policy, for every framework."""

import asyncio
import functools

POLICY = r"""
context: {user: {type: string}}
tools:
  discount:
    arguments:
      percent: {type: integer, max: 30, on_violation: suggest_clamp}
  refund:
    requires_before: [{tool: verify, same: customer}]
  ship:
    requires_before: [{tool: verify, returned: result.ok}]
  pay:
    checks: [{assert: 'calls("pay").map(c, c.args.amount).sum() + args.amount <= 100', message: Too much}]
  wire:
    approval: {message: "Send {{ args.amount }}?"}
  orders:
    checks: [{assert: args.customer == context.user, message: Not yours}]
  send:
    origins: {to: [user]}
  profile:
    results: [{id: ssn, redact: '\d{3}-\d{2}-\d{4}'}, {remove: [salary]}]
  credit:
    arguments: {amount: {max: 5}}
rules:
  - {id: once, type: max_calls, tool: refund, max: 1}
  - {type: max_calls, tool: book, max: 1, release_on_failure: true}
  - {id: daily, type: budget, tool: gift, sum: args.amount, max: 100, scope: global, window: 1d}
"""


class Shop:
    """`ran` has each call that reached its tool. `fail` is what a tool raises to tell the model of a failure."""

    def __init__(self, fail):
        self.ran = []

        async def discount(percent: int = 50):
            return "discounted"

        async def verify(customer: str):
            if customer == "unknown":
                raise fail("no such customer")
            return {"ok": customer != "banned"}

        async def refund(customer: str):
            return "refunded"

        async def ship():
            return "shipped"

        async def pay(amount: int):
            await asyncio.sleep(0.02)
            return "paid"

        async def wire(amount: int):
            return "wired"

        async def orders(customer: str):
            return "two orders"

        async def send(to: str):
            return "sent"

        async def profile(does_fail: bool = False):
            if does_fail:
                raise fail("123-45-6789 is locked")
            return {"name": "Zoë", "ssn": "123-45-6789", "salary": 90001}

        async def gift(amount: int):
            return "given"

        async def book(seat: str):
            try:
                await asyncio.wait_for(asyncio.Event().wait(), 0.001)
            except asyncio.TimeoutError as error:
                raise fail("no answer") from error

        async def add_to_balance(amount: int):
            return "credited"

        functions = [discount, verify, refund, ship, pay, wire, orders, send, profile, gift, book]
        self.tools = {function.__name__: self.logged(function) for function in functions}
        self.tools["credit"] = self.logged(add_to_balance)

    def logged(self, function):
        @functools.wraps(function)
        async def tool(*args, **named):
            self.ran.append((function.__name__, *args, *named.values()))
            return await function(*args, **named)

        return tool
