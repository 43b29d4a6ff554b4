blocklist: [drop_table, "admin_*"]

rules:
  - id: verify_before_delete
    type: before
    first: verify_identity
    then: delete_customer
