# A model that lacks an id makes one up, or sends an item's id in place of its product's.
sources:
  products:
    - {tool: list_all_product_types, fields: ["*"]}
    - {tool: get_order_details, fields: [items.product_id]}

tools:
  get_product_details:
    origins:
      product_id: {id: product_not_invented, from: [user, products]}
