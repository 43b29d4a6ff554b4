groups:
  pending_only: [cancel_pending_order, "modify_pending_order_*"]
  delivered_only: [return_delivered_order_items, exchange_delivered_order_items]
  swaps: [modify_pending_order_items, exchange_delivered_order_items]
  paying: ["@swaps", modify_pending_order_payment, return_delivered_order_items]

facts:
  # A refund or a payment changes a gift card's balance, so that needs a fresh look.
  balances: {from: get_user_details, key: user_id, reset_by: [cancel_pending_order, modify_pending_order_items, modify_pending_order_payment]}

let:
  by_gift_card: args.payment_method_id.startsWith("gift_card")
  is_original_method: args.payment_method_id == placed.payment_history[0].payment_method_id
  in_profile: is_original_method || args.payment_method_id in user(placed.user_id).payment_methods
  balance: balances(placed.user_id).payment_methods[args.payment_method_id].balance
  items_in_order: >
    args.item_ids.all(id,
      size(args.item_ids.filter(other, other == id)) <= size(placed.items.filter(item, item.item_id == id)))

rules:
  - id: one_swap_per_order
    type: max_calls
    tool: "@swaps"
    max: 1
    per: [order_id]
    release_on_failure: true
    message: The items of an order can be changed or exchanged only once

tools:
  "@pending_only":
    checks:
      - id: order_is_pending
        assert: placed.status == "pending"
        message: The order is {{ placed.status }}, and only a pending one can be changed or cancelled

  "@delivered_only":
    checks:
      - id: order_is_delivered
        assert: placed.status == "delivered"
        message: The order is {{ placed.status }}, and only a delivered one can be returned or exchanged

  "@paying":
    arguments:
      payment_method_id: {type: string, required: true}
    checks:
      - id: payment_in_profile
        assert: in_profile
        message: The payment method is not in the customer's profile

  cancel_pending_order:
    arguments:
      reason: {enum: [no longer needed, ordered by mistake], required: true}

  modify_pending_order_payment:
    checks:
      - id: another_payment_method
        assert: "!is_original_method"
        message: The order is already paid with this method
      - id: gift_card_covers_order
        when: by_gift_card && in_profile
        assert: balance >= sum(placed.items.map(item, item.price))
        message: The gift card holds {{ balance }}, which does not cover the order

  return_delivered_order_items:
    arguments:
      item_ids: &item_ids {type: array, required: true, minItems: 1, items: {type: string}}
    checks:
      - id: returned_items_in_order
        assert: items_in_order
        message: The order does not hold all of these items
      - id: refund_method
        assert: is_original_method || by_gift_card
        message: A refund goes to the original payment method or to a gift card

  "@swaps":
    arguments:
      item_ids: *item_ids
      new_item_ids: *item_ids
    let:
      paired: items_in_order && size(args.item_ids) == size(args.new_item_ids)
      pairs: >
        lists.range(size(args.item_ids)).map(i,
          {"old": placed.items.filter(item, item.item_id == args.item_ids[i])[0], "new": args.new_item_ids[i]})
      same_products: pairs.all(p, p.new in product(p.old.product_id).variants)
      difference: sum(pairs.map(p, product(p.old.product_id).variants[p.new].price - p.old.price))
    checks:
      - id: swapped_items_in_order
        assert: paired
        message: Each item must be in the order, and have exactly one new item
      - id: another_option
        when: paired
        assert: pairs.all(p, p.new != p.old.item_id)
        message: An item can only be swapped for a different option
      - id: same_product_in_stock
        when: paired
        assert: same_products && pairs.all(p, product(p.old.product_id).variants[p.new].available)
        message: Each new item must be an available option of the same product
      - id: gift_card_covers_difference
        when: by_gift_card && in_profile && paired && same_products && difference > 0
        assert: balance >= difference
        message: The gift card holds {{ balance }}, and the difference is {{ difference }}
