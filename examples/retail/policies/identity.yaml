# One customer a conversation, who is identified before anything else.
failed_when: type(result) == string && result.startsWith("Error")

groups:
  identify: [find_user_id_by_email, find_user_id_by_name_zip]
  order_changes: [cancel_pending_order, "modify_pending_order_*", return_delivered_order_items, exchange_delivered_order_items]
  personal: ["@order_changes", get_order_details, get_user_details, modify_user_address]

facts:
  order: {from: get_order_details, key: order_id, updated_by: ["@order_changes"]}
  user: {from: get_user_details, key: user_id, updated_by: [modify_user_address]}
  product: {from: get_product_details, key: product_id}

let:
  customer: calls("@identify")[0].result
  is_identified: size(calls("@identify")) > 0
  placed: order(args.order_id)

rules:
  - id: identify_first
    type: before
    first: "@identify"
    then: "@personal"
    message: Identify the customer by email, or by name and zip code, first

tools:
  "@order_changes":
    arguments:
      order_id: {type: string, required: true}
    checks:
      - id: own_order
        when: is_identified
        assert: placed.user_id == customer
        message: This order is another customer's

  get_user_details: &own_profile
    arguments:
      user_id: {type: string, required: true}
    checks:
      - when: is_identified
        assert: args.user_id == customer
        message: Only the customer who was identified first can be helped

  modify_user_address: *own_profile
